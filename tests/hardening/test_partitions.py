from aiokafka.admin import NewPartitions

from tests.hardening.helpers import on
from tests.live import until


def test_an_added_partition_is_read_and_waited_for(live):
    live.set(partitions=1, shards=2, audit_every_days=0)
    live.worker()
    live.send([on(4), on(7)])
    assert live.caught_up()["closed"] == "2024-03-05"

    live.with_kafka(
        lambda kafka: kafka.admin.create_partitions({live.services.topic("checkins"): NewPartitions(2)})
    )
    until(lambda: live.redis.exists(f"{live.services.namespace}:intake:1"))
    live.send([on(12)])
    assert live.caught_up()["closed"] == "2024-03-05"

    live.send([on(4, ["too late"]), on(7, ["in time"])], partition=1)
    assert live.json("flush")["events"] == {
        "received": 11,
        "accepted": 10,
        "duplicate": 0,
        "late": 1,
        "rejected": 0,
    }
    assert [day["date"][-2:] for day in live.tail("days")] == ["04"] * 3 + ["07"] * 4 + ["12"] * 3
    assert [(each["partition"], each["reason"]) for each in live.tail("rejects")] == [(1, "late")]
