"""Everything else that users call: files, the Python API, replay, start-up, growth and a quiet worker.

python -m benchmarks.commands [--runs 3] [--only fit growth odd replay quiet]
"""

import argparse
import json
import sys
import tempfile
import time
from datetime import timedelta
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil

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
from benchmarks.throughput import redis_cpu
from mobtree_stream.simulate import FIRST_MONDAY, simulate
from streams.kafka import Output
from tests.live import MOBTREE, until

FIT = """
import json, sys, mobtree
days = mobtree.encode(sys.argv[1])
mobtree.tree().partial_fit(days[days.warm])
print(json.dumps({"days": len(days), "warm": int(days.warm.sum())}))
"""


def main():
    parts = {part.__name__: part for part in (fit, growth, odd, replay, quiet)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), options.runs)


def fit(folder, runs):
    """Ten million check-ins to a fitted tree."""
    path = city(folder, 84_000, 30)
    commands = {
        "`mobtree.encode` and `partial_fit`": [sys.executable, "-c", FIT, path],
        "pandas and MiniBatchKMeans": [RIVAL_PYTHON, RIVALS / "with_pandas.py", path],
    }
    ours, theirs = (json.loads(timed(command).output) for command in commands.values())
    assert ours == theirs, (ours, theirs)
    commands["`mobtree run`, with the gate"] = [
        MOBTREE,
        "run",
        path,
        "--out",
        folder,
        "--audit-every-days",
        0,
    ]
    print(f"\n{events_in(path):,} check-ins, {ours['days']:,} days")
    show(alternate({name: partial(timed, command) for name, command in commands.items()}, runs))


def growth(folder, runs):
    """Each command on 10 users, which is its start-up, and on cities that are each ten times the last."""
    sizes, out = (10, 1000, 10_000, 100_000), folder / "out"
    files = {users: city(folder, users, 14) for users in sizes}
    commands = {
        "simulate": lambda users: ["--users", users, "--days", 14, "--out", folder / "new.csv"],
        "check": lambda users: [files[users]],
        "encode": lambda users: [files[users]],
        "run": lambda users: [files[users], "--out", out],
        "audit": lambda users: [files[users]],
        "evaluate": lambda users: [files[users]],
    }
    print(f"\nWall seconds at {', '.join(f'{events_in(path):,}' for path in files.values())} check-ins")
    table("Command", *(f"{users:,} users" for users in sizes), "Most growth for ten times")

    def report(name, costs):
        walls = [median(costs[users], "wall") for users in sizes]
        row(
            f"`{name}`",
            *(f"{wall:.1f}" for wall in walls),
            f"{max(walls[2] / walls[1], walls[3] / walls[2]):.1f}",
        )

    for name, arguments in commands.items():
        calls = {
            users: partial(timed, [MOBTREE, name, *arguments(users)], codes=(0, 3, 4)) for users in sizes
        }
        report(name, alternate(calls, runs))
    with servers() as namespace:
        costs = alternate({users: partial(through_kafka, namespace, files[users]) for users in sizes}, runs)
    for name in costs[sizes[0]][0]:
        report(name, {users: [run[name] for run in costs[users]] for users in sizes})


def odd(folder, runs):
    """A million check-ins of shapes that nothing was tuned to."""
    rng, count = np.random.default_rng(1), 1_000_000
    epoch = np.sort(rng.uniform(1.70e9, 1.70e9 + 30 * 86_400, count)).round(3)
    walk = rng.normal(0, 0.0005, (2, count)).cumsum(axis=1)
    spelled = pl.from_epoch(pl.Series(epoch).cast(pl.Int64)).dt.strftime("%d/%m/%Y %I:%M:%S %p")
    homes, user = rng.uniform((-55, -180), (70, 180), (20_000, 2)), rng.integers(0, 20_000, count)
    worldwide = {"user": user, "time": epoch, "lat": homes[user, 0], "lon": homes[user, 1]}
    files = {
        "A city, for comparison": city(folder, 8400, 30),
        "One user's GPS trace": {"user": "one", "time": epoch, "lat": 48 + walk[0], "lon": 11 + walk[1]},
        "Worldwide, with no zone or place": worldwide,
        "The same, with times as 31/01/2024 09:00:00 PM": worldwide | {"time": spelled},
    }
    for number, (name, rows) in enumerate(files.items()):
        if isinstance(rows, dict):
            files[name] = folder / f"{number}.csv"
            pl.DataFrame(rows).write_csv(files[name])
    print("\n`mobtree check` on a million check-ins")
    show(alternate({name: partial(timed, [MOBTREE, "check", path]) for name, path in files.items()}, runs))


def replay(folder, runs):
    """The live path, all four roles, beside a replay of the same topic. Counts audits are off in both."""
    path = city(folder, 30_000, 30)
    with servers() as namespace:
        costs = [through_kafka(namespace, path, audit_every_days=0) for _ in range(runs)]
    print(f"\n{events_in(path):,} check-ins")
    show({name: [run[name] for run in costs] for name in ("worker", "replay")})


def through_kafka(namespace, path, **settings):
    """What each command costs. The worker's figures include Redis, its child, and the wait for `flush`."""
    with namespace() as live:
        live.set(**settings)

        def command(*arguments):
            return timed([MOBTREE, *arguments], live.env)

        costs = {"publish": command("publish", path)}
        began, redis_before, worker = time.monotonic(), redis_cpu(live), live.worker()
        command("flush")
        children = sum(sum(child.cpu_times()[:2]) for child in psutil.Process(worker.pid).children())
        own = finish(live.workers.pop(), began, kill=True)
        costs["worker"] = Cost(own.cpu + children + redis_cpu(live) - redis_before, own.wall, own.megabytes)
        return costs | {
            "tail days": command("tail", "days"),
            "status": command("status"),
            "replay": command("replay", "--out", live.folder / "out"),
        }


def quiet(_folder, runs):
    """A worker with nothing to do, and at ten events a second; and the delay from a date's close to its days."""

    async def trickle(kafka, day, seconds):
        for number in range(10 * seconds):
            await kafka.send([Output("checkins", number % 4, event(number % 97, day))])
            time.sleep(0.1)

    async def close(kafka, day):
        (before,) = await kafka.ends("days")
        await kafka.send(Output("checkins", n, event(user, day + 2)) for n in range(4) for user in range(3))
        began = time.monotonic()
        while (await kafka.ends("days", 1))[0] < before + 16:
            time.sleep(0.01)
        return time.monotonic() - began

    def event(user, day):
        return json.dumps(
            {"user": user, "time": f"{FIRST_MONDAY + timedelta(day)}T09:00:00+01:00", "place": 1}
        ).encode()

    def share_of_a_core(work):
        before, began = sum(worker.cpu_times()[:2]), time.monotonic()
        work()
        return 100 * (sum(worker.cpu_times()[:2]) - before) / (time.monotonic() - began)

    with servers() as namespace, namespace() as live:
        worker = psutil.Process(live.worker("--audit-every-days", 0).pid)
        live.caught_up()
        live.with_kafka(partial(trickle, day=0, seconds=3))
        until(lambda: live.caught_up()["closed"])
        idle, busy, delays = [], [], []
        for day in range(0, 2 * runs, 2):
            idle.append(share_of_a_core(partial(time.sleep, 10)))
            busy.append(share_of_a_core(partial(live.with_kafka, partial(trickle, day=day, seconds=10))))
            delays.append(live.with_kafka(partial(close, day=day)))
        live.workers.pop().kill()
    table("A worker with all roles", "Measured")
    row("Percent of a core when idle", spread(idle))
    row("Percent of a core at ten events a second", spread(busy))
    row("Seconds from the event that closes a date to all its days", spread(delays, 2))


def city(folder, users, days):
    path = folder / f"city-{users}.csv"
    with path.open("wb") as file:
        for day, frame in enumerate(simulate(users, days, seed=11)):
            frame.drop("routine").write_csv(file, include_header=day == 0)
    return path


def events_in(path):
    return pl.scan_csv(path).select(pl.len()).collect().item()


def show(costs):
    table("Work", "Wall seconds", "CPU seconds", "Peak MB")
    for name, runs in costs.items():
        row(
            name,
            spread(c.wall for c in runs),
            spread(c.cpu for c in runs),
            f"{median(runs, 'megabytes'):.0f}",
        )


if __name__ == "__main__":
    main()
