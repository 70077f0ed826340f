import json
import uuid

import pytest
from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from streams.topics import RETENTION_DAYS
from tests.events import event
from tests.live import Live, by_date_and_user, json_lines


@pytest.fixture(scope="module")
def past(servers, tmp_path_factory):
    """A namespace that was flushed in the middle of a week, got a late event, and has stopped."""
    env = servers | {"MOBTREE_NAMESPACE": f"replay-{uuid.uuid4().hex[:8]}", "MOBTREE_AUDIT_EVERY_DAYS": "0"}
    with Live(env, tmp_path_factory.mktemp("replay")) as live:
        live.run("simulate", "--users", 200, "--days", 21, "--start", "2024-03-04", "--out", "city.csv")
        header, *rows = (live.folder / "city.csv").read_text().splitlines()
        worker = live.worker()
        for early in (True, False):
            part = [row for row in rows if (row.split(",")[1] < "2024-03-14") == early]
            (live.folder / "part.csv").write_text("\n".join([header, *part]))
            live.run("publish", "part.csv")
            live.run("flush")
        live.send([event("latecomer")])
        live.caught_up()
        worker.terminate()
        worker.wait()
        yield live


def read(live, name):
    return json_lines((live.folder / "out" / f"{name}.jsonl").read_text())


def everything(live):
    async def offsets(kafka):
        ends = {topic: await kafka.ends(topic) for topic in RETENTION_DAYS}
        groups = sorted(await kafka.admin.list_consumer_groups())
        return ends, groups, await kafka.admin.list_consumer_group_offsets(live.services.namespace)

    redis = live.redis
    return {
        key: redis.dump(key) for key in redis.keys(f"{live.services.namespace}:*") if redis.ttl(key) < 0
    }, live.with_kafka(offsets)


@pytest.mark.parametrize("topic", ["checkins", "days"])
def test_a_replay_gives_the_live_days_and_releases_and_touches_nothing(past, topic):
    before = everything(past)
    summary = past.json("replay", "--topic", topic, "--out", "out")
    assert everything(past) == before
    assert read(past, "days") == by_date_and_user(past.tail("days"))
    assert read(past, "releases") == [release | {"private": True} for release in past.tail("releases")]
    assert [audit["end"][-2:] for audit in read(past, "audits")] == ["10", "13", "17", "24"]
    assert "2024-03-13" in [release["end"] for release in read(past, "releases")]
    assert summary["private"] is True
    assert "private" in (past.folder / "out" / "report.html").read_text().lower()
    assert topic == "days" or summary["events"] == past.json("status")["events"]


def test_a_range_of_dates_under_other_settings_with_late_events(past):
    dates = ["--start", "2024-03-05", "--end", "2024-03-06"]
    summary = past.json("replay", *dates, "--accept-late", "--slot-minutes", 720, "--out", "out")
    days = read(past, "days")
    assert {day["date"] for day in days} == {"2024-03-05", "2024-03-06"}
    assert {slot for day in days for slot in day["slots"]} == {"0", "1"}
    assert len(days) == 1 + sum(day["date"] in dates for day in past.tail("days"))
    assert summary["events"]["late"] == 0


def test_a_range_of_offsets_and_an_empty_range(past):
    assert past.json("replay", "--end-offset", 0, "--out", "out")["users"] > 0
    assert max(day["date"] for day in read(past, "days")) == "2024-03-13"
    message = past.run(
        "replay", "--start", "2020-01-01", "--end", "2020-01-02", "--out", "out", code=2
    ).stderr
    assert "dated 2024-03-04 to 2024-03-24" in message


@pytest.mark.parametrize("topic", ["checkins", "days"])
def test_a_replay_can_be_evaluated(past, topic):
    found = past.json("replay", "--topic", topic, "--evaluate", "--users", 50, "--out", "out")
    assert json.loads((past.folder / "out" / "evaluate.json").read_text()) == found
    assert (found["users"], found["private"], found["linkability"]["raw"] is None) == (
        50,
        True,
        topic == "days",
    )


def test_a_range_that_retention_has_cut_says_so(live):
    live.send([event(user) for user in range(5)])
    partition = TopicPartition(live.services.topic("checkins"), 0)
    live.with_kafka(lambda kafka: kafka.admin.delete_records({partition: RecordsToDelete(before_offset=3)}))
    done = live.run("replay", "--out", "out", "--json")
    assert "its first 3 messages are deleted" in done.stderr
    assert (json.loads(done.stdout)["cut_by_retention"], len(read(live, "days"))) == (3, 2)
