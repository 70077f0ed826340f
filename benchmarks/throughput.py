"""From `checkins` to `days` on real Kafka and Redis: mobtree beside its rivals.

    python -m benchmarks.throughput [--cities 10000x60 100000x8] [--runs 3] [--only RIVAL ...]

A city is USERSxDAYS. Costs are those of all the contender's processes and of Redis, less those of the same
contender on a few events, which is its start-up. Each rival's days are checked against mobtree's first.
"""

import argparse
import asyncio
import statistics
import time
from collections import Counter
from dataclasses import dataclass
from functools import partial

import msgspec
import polars as pl
from aiokafka import AIOKafkaProducer
from aiokafka.admin import NewTopic

from benchmarks.measure import (
    RIVAL_PYTHON,
    RIVALS,
    Cost,
    alternate,
    finish,
    median,
    row,
    servers,
    spread,
    table,
    timed,
)
from mobtree_stream.dates import to_number
from mobtree_stream.days.shard import ShardState
from mobtree_stream.settings import Settings
from mobtree_stream.simulate import simulate
from mobtree_stream.timing.control import Control
from streams.kafka import Output
from streams.publish import publish
from streams.store import Store
from streams.topics import ensure_topics
from tests.live import until

PARTITIONS = 4
# The slow rivals get only the first events, which favours them, as fewer dates close.
FIRST_EVENTS = {"Quix Streams": 400_000, "plain Faust": 50_000}
SCRIPTS = {
    "Bytewax": "with_bytewax",
    "Quix Streams": "with_quix",
    "plain Faust": "with_faust",
    "bare consumer": "bare_consumer",
}


@dataclass
class Input:
    topic: str
    events: int
    last_date: int


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--cities", nargs="+", default=["10000x60", "100000x8"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    with servers() as namespace:
        check_rivals(namespace, [name for name in SCRIPTS if name in (options.only or SCRIPTS)])
        for city in options.cities:
            users, days = map(int, city.split("x"))
            print(f"\n{users:,} users, {len(events := city_of(users, days)):,} events")
            compare(namespace, events, options)


def city_of(users, days):
    return pl.concat(simulate(users, days, seed=7)).drop("routine")


def compare(namespace, events, options):
    def plan(run, rows=events, **how):
        return (
            run,
            fill(namespace(), events.gather_every(len(events) // 200), **how),
            fill(namespace(), rows, **how),
        )

    # Rivals get the events alone. mobtree also gets a flush, and so has to close the last dates too.
    plans = {"mobtree": plan(run_mobtree, flush=True)}
    plans["mobtree, columnar"] = plan(run_mobtree, flush=True, columnar=True)
    plans["mobtree, two workers"] = (partial(run_mobtree, workers=2), *plans["mobtree"][1:])
    for name in SCRIPTS:
        if name in (options.only or SCRIPTS):
            plans[name] = plan(
                partial(run_rival, name=name), events.head(FIRST_EVENTS.get(name, len(events)))
            )

    def net(run, small, large):
        start_up, cost = run(namespace(), small), run(live := namespace(), large)
        live.redis.flushall()
        return Cost(cost.cpu - start_up.cpu, cost.wall - start_up.wall, cost.megabytes)

    costs = alternate({name: partial(net, *each) for name, each in plans.items()}, options.runs)
    rates = {name: [plans[name][2].events / cost.cpu / 1000 for cost in runs] for name, runs in costs.items()}
    table(
        "Contender", "Thousand events per CPU-second", "Wall seconds", "Peak MB", "mobtree's rate over this"
    )
    for name, runs in costs.items():
        ratio = statistics.median(rates["mobtree"]) / statistics.median(rates[name])
        row(
            name,
            spread(rates[name]),
            spread(c.wall for c in runs),
            f"{median(runs, 'megabytes'):.0f}",
            f"{ratio:.2f}",
        )


def fill(live, events, *, flush=False, columnar=False):
    last_date = events["time"].str.head(10).str.to_date().max()

    async def send(kafka):
        await ensure_topics(kafka, ["checkins"])
        if columnar:
            await publish(kafka, events.with_columns(tz=None), Settings())
        else:
            await send_singly(live.services, events)
        if flush:
            await kafka.send(
                Output("checkins", n, Control("flush", last_date).to_bytes()) for n in range(PARTITIONS)
            )

    live.with_kafka(send)
    return Input(live.services.topic("checkins"), len(events), to_number(last_date))


async def send_singly(services, events):
    """One JSON event a message, keyed by user, in uncompressed batches of 64 KB."""
    async with AIOKafkaProducer(bootstrap_servers=services.brokers, max_batch_size=2**16) as producer:

        async def to_partition(partition):
            rows, batch = events.filter(pl.col("user") % PARTITIONS == partition), producer.create_batch()
            for user, line in zip(rows["user"], rows.write_ndjson().encode().splitlines(), strict=True):
                while batch.append(key=b"%d" % user, value=line, timestamp=None) is None:
                    await producer.send_batch(batch, services.topic("checkins"), partition=partition)
                    batch = producer.create_batch()
            if batch.record_count():
                await producer.send_batch(batch, services.topic("checkins"), partition=partition)

        await asyncio.gather(*map(to_partition, range(PARTITIONS)))


def run_mobtree(live, source, workers=1):
    live.set(input_topic=source.topic, idle_minutes=1000)
    store, redis_before, began = Store(live.services), redis_cpu(live), time.monotonic()
    processes = [live.worker("--role", "intake,encode") for _ in range(workers)]
    until(
        lambda: all(state.closed >= source.last_date for _, state in store.states("encode", 16, ShardState)),
        900,
    )
    wall = time.monotonic() - began
    costs = [finish(process, began, kill=True) for process in processes]
    return Cost(
        sum(cost.cpu for cost in costs) + redis_cpu(live) - redis_before,
        wall,
        sum(cost.megabytes for cost in costs),
    )


def run_rival(live, source, name):
    output = live.services.topic("out")
    live.with_kafka(lambda kafka: kafka.admin.create_topics([NewTopic(output, 1, 1)]))
    env = {"RIVAL_INPUT": source.topic, "RIVAL_OUTPUT": output, "RIVAL_EVENTS": str(source.events)}
    redis_before = redis_cpu(live)
    cost = timed(
        [RIVAL_PYTHON, RIVALS / f"{SCRIPTS[name]}.py"], live.env | env | {"RIVAL_FOLDER": str(live.folder)}
    )
    cost.cpu += redis_cpu(live) - redis_before
    return cost


def check_rivals(namespace, names):
    """On a small city: each day that a rival sends is ours, and it sends all but each user's last two dates."""
    events = city_of(500, 14)
    run_mobtree(live := namespace(), fill(namespace(), events, flush=True))
    ours = {(day["user"], day["date"]): (day["warm"], day["slots"]) for day in live.tail("days")}
    due = sum(max(0, days - 2) for days in Counter(user for user, _ in ours).values())
    for name in set(names) - {"bare consumer"}:
        run_rival(live := namespace(), fill(namespace(), events), name)
        values = live.with_kafka(lambda kafka: kafka.values("out"))
        theirs = [day for value in values for day in msgspec.msgpack.decode(value)]
        for user, date, warm, slots in theirs:
            shares = {
                str(slot): {str(r): n / len(ranks) for r, n in Counter(ranks).items()}
                for slot, ranks in slots.items()
            }
            assert (warm, shares) == ours[user, date], f"{name} gave another day"
        assert len(theirs) >= due, f"{name} gave {len(theirs)} days of {due}"
        print(f"{name}: {len(theirs):,} days equal mobtree's.", flush=True)


def redis_cpu(live):
    used = live.redis.info("cpu")
    return sum(used[f"used_cpu_{part}"] for part in ("user", "sys", "user_children", "sys_children"))


if __name__ == "__main__":
    main()
