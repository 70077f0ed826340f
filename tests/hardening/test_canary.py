"""Marked ids and coordinates go through the whole system, and are looked for everywhere but in the input."""

import json
import re
import struct
from urllib.request import urlopen

import msgpack
import polars as pl

from mobtree_stream.simulate import simulate
from streams.topics import RETENTION_DAYS
from tests.hardening.helpers import stop
from tests.live import until

LAT, LON = -1.2917364, 36.8246913
MARKED = {
    "user": "canary-user",
    "place": "canary-place",
    "lat": LAT,
    "lon": LON,
    "time": "2024-03-05T09:00:00Z",
}
NUMBER = 918273645546372819  # an id may be an integer
MARKS = [
    b"canary",
    b"2917364",
    b"8246913",
    b"%d" % NUMBER,
    *(struct.pack(f"{order}d", degrees) for order in "<>" for degrees in (LAT, LON)),
    *(struct.pack(f"{order}Q", NUMBER) for order in "<>"),
]
MALFORMED = [
    *(MARKED | {field: ["canary"]} for field in ("place", "time", "lat", "tz")),
    *(MARKED | {field: "canary"} for field in ("time", "lon", "tz")),
    MARKED | {"user": "canary" * 500},
    MARKED | {"lat": LON + 100, "lon": LAT},
    MARKED | {"time": "2099-01-01T00:00:00Z"},
    MARKED | {"user": ["canary"], "place": []},
    MARKED,  # late
    "canary",
    json.dumps(MARKED).encode()[:-9],
    msgpack.packb(MARKED)[:-3],
    b'{"user": "canary\xff", "time": 1709629200, "lat": NaN}',
    b'{"mobtree":"control","kind":"canary"}',
    b"[" * 5000 + b'"canary"',
]


def found_in(data):
    return [mark for mark in MARKS if mark in data]


def test_no_mark_leaves_the_input(live, own_redis):
    live.set(partitions=1, shards=2, k=5, min_days=1, min_checkins=1, audit_every_days=7)
    own_redis.redis.config_set("rdbcompression", "no")
    city = pl.concat(simulate(300, 7, checkins_per_day=12, radius_km=2)).drop("routine")
    events = city.with_columns(
        pl.format("canary-{}", name).alias(name) for name in ("user", "place")
    ).to_dicts()
    ours = [MARKED | {"note": "canary"}, msgpack.packb(MARKED | {"user": NUMBER, "place": None})]
    live.send([*ours, *(events[at : at + 1000] for at in range(0, len(events), 1000)), *MALFORMED])

    worker, seen = live.worker("--port", 0), {}
    live.caught_up()
    own_redis.redis.save()  # while dates are open
    seen["dump"] = (own_redis.folder / "dump.rdb").read_bytes()
    assert b":open:" in seen["dump"]
    status = live.json("flush")
    assert status["events"]["rejected"] + status["events"]["late"] == len(MALFORMED)
    assert status["releases"]["published"] == 1
    (address,) = until(lambda: re.findall(r"http://127\.0\.0\.1:\d+/", worker.log.read_text()))
    for path in ("", "metrics", "api/status", "api/releases", "api/audits", "api/alerts"):
        with urlopen(address + path) as answer:
            seen[f"/{path}"] = answer.read()
    for command in (["status"], ["forget", "canary-user"], ["replay", "--out", "out"]):
        done = live.run(*command)
        seen[command[0]] = (done.stdout + done.stderr).encode()
    stop(worker)

    async def topics(kafka):
        return {topic: b"".join(await kafka.values(topic)) for topic in RETENTION_DAYS}

    seen |= live.with_kafka(topics)
    assert len(found_in(seen.pop("checkins"))) >= 6, "the search can find marks"
    alert = json.loads(seen["alerts"])
    assert (alert["kind"], len(alert["advice"]) > 0) == ("leak", True)
    # The append-only file holds every write that Redis was ever sent.
    files = [
        worker.log,
        *(live.folder / "out").iterdir(),
        *(own_redis.folder / "appendonlydir").glob("*.aof"),
    ]
    seen |= {path.name: path.read_bytes() for path in files}
    assert "report.html" in seen
    assert {name: marks for name, data in seen.items() if (marks := found_in(data))} == {}
    assert not any(live.env["MOBTREE_SECRET"].encode() in data for data in seen.values())
