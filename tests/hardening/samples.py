"""A small namespace as an earlier version left it: every topic's messages and every Redis key.

    python -m tests.hardening.samples    stores one for today's format, in formats/

Run it when the format's number rises. The samples of earlier numbers stay as they are.
"""

import gzip
import tempfile
from pathlib import Path

import msgpack

from mobtree_stream.packing import FORMAT_VERSION
from mobtree_stream.simulate import simulate
from streams.kafka import Output
from streams.topics import RETENTION_DAYS, ensure_topics
from tests.faults.servers import Servers
from tests.hardening.helpers import stop
from tests.live import Live, by_date_and_user

FOLDER = Path(__file__).parent / "formats"
SETTINGS = {
    "secret": "the secret of a made-up city",
    "partitions": 1,
    "shards": 2,
    "k": 5,
    "min_days": 1,
    "min_checkins": 1,
    "max_leaves": 2,
    "slot_minutes": 120,
    "audit_every_days": 7,
}


def record(live):
    """Stops with a period released, an alert firing, a user erased and dates open; then notes how it goes on."""
    live.set(**SETTINGS)
    dates = [frame.drop("routine") for frame in simulate(120, 11, checkins_per_day=5, radius_km=2)]
    first, rest = [frame.to_dicts() for frame in dates[:-1]], dates[-1].to_dicts()
    worker = live.worker()
    live.send([*first, b"{oops"])
    live.caught_up()
    live.run("forget", first[0][0]["user"])
    status = live.caught_up()
    stop(worker)

    async def topics(kafka):
        return {
            topic: [
                await kafka.values(topic, {number: span})
                for number, span in enumerate(await kafka.offsets(topic))
            ]
            for topic in RETENTION_DAYS
        }

    redis, prefix = live.redis, f"{live.services.namespace}:".encode()
    keys = {
        key.removeprefix(prefix): _writes(redis, key)
        for key in redis.scan_iter(prefix + b"*")
        if redis.ttl(key) < 0
    }
    sample = {
        "settings": SETTINGS,
        "topics": live.with_kafka(topics),
        "keys": keys,
        "status": status,
        "rest": rest,
    }
    assert all(map(any, sample["topics"].values())), "every topic must show its format"
    return sample | carry_on(live, rest)


def restore(live, sample):
    live.set(**sample["settings"])

    async def fill(kafka):
        await ensure_topics(kafka)
        for topic, partitions in sample["topics"].items():
            await kafka.send(
                Output(topic, at, value) for at, values in enumerate(partitions) for value in values
            )

    live.with_kafka(fill)
    for key, (command, *arguments) in sample["keys"].items():
        live.redis.execute_command(command, f"{live.services.namespace}:".encode() + key, *arguments)


def carry_on(live, rest):
    live.worker("--audit-every-days", 0)
    live.send([rest])
    return {"events": live.json("flush")["events"], "days": by_date_and_user(live.tail("days"))}


def load(path):
    return msgpack.unpackb(gzip.decompress(path.read_bytes()))


def _writes(redis, key):
    """The command, less its key, that makes this value again."""
    match redis.type(key):
        case b"hash":
            return ["HSET", *(part for pair in redis.hgetall(key).items() for part in pair)]
        case b"list":
            return ["RPUSH", *redis.lrange(key, 0, -1)]
    return ["SET", redis.get(key)]


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as scratch,
        Servers(Path(scratch)) as servers,
        Live(servers.env | {"MOBTREE_NAMESPACE": "sample"}, Path(scratch)) as namespace,
    ):
        FOLDER.mkdir(exist_ok=True)
        (FOLDER / f"{FORMAT_VERSION}.msgpack.gz").write_bytes(
            gzip.compress(msgpack.packb(record(namespace)), mtime=0)
        )
