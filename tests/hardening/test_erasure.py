"""Forgetting a user, and rebuilding Redis."""

import json

from mobtree_stream.checkins.pseudonyms import Pseudonyms
from tests.faults.feed import SETTINGS, city
from tests.hardening.helpers import contents, expire, last_words, on
from tests.live import by_date_and_user, json_lines


def send(live, events):
    live.send([events[first : first + 1000] for first in range(0, len(events), 1000)])


def test_a_forgotten_user_stays_out_of_redis_through_a_rebuild_and_a_replay(live, own_redis):
    live.set(**SETTINGS | {"partitions": 1, "audit_every_days": 0})
    user = str(city()[-1]["user"])
    (hashed,) = Pseudonyms(live.env["MOBTREE_SECRET"].encode()).of_ids([user])
    spellings = [hashed.to_bytes(8, "little"), hashed.to_bytes(8, "big"), b"%016x" % hashed, b"%d" % hashed]

    def places_of_user():
        """The kinds of key that hold the hash."""
        redis = own_redis.redis
        keys = [key for key in redis.scan_iter() if any(each in contents(redis, key) for each in spellings)]
        return {key.split(b":")[1].decode() for key in keys}

    def ranks():
        return [own_redis.redis.hgetall(f"{live.services.namespace}:ranks:{shard}") for shard in range(4)]

    worker = live.worker()
    send(live, city())
    live.caught_up()
    before, ranks_before = live.tail("days"), ranks()
    others = by_date_and_user(day for day in before if day["user"] != f"{hashed:016x}")
    assert places_of_user() == {"encode", "ranks", "tree"}
    assert len(others) < len(before)

    remains = live.json("forget", user)["remains_until"]
    assert places_of_user() == set()
    assert remains[live.services.topic("checkins")] < remains[live.services.topic("days")]
    assert by_date_and_user(live.tail("days")) == others
    assert ranks() == [
        {name: table for name, table in each.items() if name != spellings[1]} for each in ranks_before
    ]
    ranks_after = ranks()

    assert "nothing to rebuild" in live.run("rebuild", code=1).stderr
    own_redis.redis.flushall()
    assert "run `mobtree rebuild`" in last_words(worker, 1)
    assert "run `mobtree rebuild`" in last_words(live.worker(), 1)
    assert live.json("rebuild")["events"]["received"] == len(city())
    assert places_of_user() == set()
    assert ranks() == ranks_after

    live.worker()
    live.run("flush")
    live.run("replay", "--out", "out")
    replayed = json_lines((live.folder / "out" / "days.jsonl").read_text())
    assert by_date_and_user(live.tail("days")) == by_date_and_user(replayed)
    assert by_date_and_user(replayed)[: len(others)] == others
    assert f"{hashed:016x}" not in json.dumps(replayed)
    assert places_of_user() == set()
    published = live.with_kafka(lambda kafka: kafka.values("releases"))
    assert [json.loads(release)["start"] for release in published] == ["2024-03-04", "2024-03-11"]


def test_a_rebuild_goes_as_far_as_retention_allows(live, own_redis):
    live.set(partitions=1, shards=2, audit_every_days=0, min_days=1, min_checkins=1)
    worker = live.worker()
    live.send([on(day) for day in range(4, 15)])
    live.caught_up()
    before = live.tail("days")
    own_redis.redis.flushall()
    last_words(worker, 1)
    expire(live, "checkins", 0, 10)

    done = live.run("rebuild", "--json")
    assert "deleted the first 10 messages" in done.stderr
    assert json.loads(done.stdout)["events"]["received"] == 3
    live.worker()
    live.send([on(15)])
    live.run("flush")
    after = live.tail("days")
    assert after[: len(before)] == before
    assert {day["date"] for day in after[len(before) :]} == {"2024-03-14", "2024-03-15"}
    assert live.tail("alerts") == []
    audits = live.with_kafka(lambda kafka: kafka.values("audits"))
    assert [json.loads(audit)["id"] for audit in audits] == [
        "release:2024-03-04:2024-03-10",
        "release:2024-03-11:2024-03-15",
    ]
