"""What a worker and Redis need as the users grow, and what an audit costs intake.

python -m benchmarks.scale [--users 100000 1000000] [--days 30]    a backlog of sparse check-ins
python -m benchmarks.scale --audit 100000                          intake while a dense week is audited

It starts its own Kafka and Redis, and sends all the input before the worker starts. The exit code is 1 if a
target is missed.
"""

import argparse
import asyncio
import io
import sys
import tempfile
import time
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from itertools import islice, pairwise
from pathlib import Path

import polars as pl
import psutil
from aiokafka import AIOKafkaProducer

from mobtree_stream.settings import Settings
from mobtree_stream.simulate import FIRST_MONDAY, simulate
from mobtree_stream.timing.control import Control
from streams.kafka import Kafka, Output, connect
from streams.operations import Namespace
from streams.publish import publish
from tests.faults.servers import Servers
from tests.live import Live

MB = 10**6
say = partial(print, file=sys.stdout, flush=True)


@dataclass
class Sample:
    at: float
    received: int
    cpu: float  # seconds, of the worker without its child
    worker_bytes: int
    child_bytes: int
    auditing: bool  # the period is through the gate, and the child is at work
    unread: bool  # by intake
    epochs: list[bytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--users", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--audit", type=int, metavar="USERS")
    options = parser.parse_args()
    if options.audit:
        sys.exit(not measured(partial(during_an_audit, options.audit)))
    costs, fit = zip(
        *(measured(partial(backlog, users, options.days)) for users in options.users), strict=True
    )
    say(f"Time per event grows {costs[-1] / costs[0]:.2f} times; the target is under 1.5.")
    sys.exit(not (all(fit) and costs[-1] < 1.5 * costs[0]))


def measured(work):
    with (
        tempfile.TemporaryDirectory() as folder,
        Servers(Path(folder)) as servers,
        redirect_stdout(io.StringIO()),  # the worker's log
        Live(servers.env | {"MOBTREE_NAMESPACE": "scale"}, Path(folder)) as live,
    ):

        async def connected():
            async with connect(live.services, compression="zstd") as kafka:
                return await work(live, kafka)

        return asyncio.run(connected())


async def backlog(users: int, days: int, live: Live, kafka: Kafka) -> tuple[float, bool]:
    await send(kafka, simulate(users, days))
    redis, before = live.redis, live.redis.info()["used_memory"]
    samples = await watch(live.worker("--audit-every-days", 0), kafka)
    info, last, namespace = redis.info(), samples[-1], await Namespace.open(kafka)
    status, stored = (await namespace.look()).to_json(), info["used_memory"] - before
    ranks = sum(redis.memory_usage(key, samples=0) for key in redis.scan_iter("scale:ranks:*"))
    cost, worker = (
        (last.cpu - samples[0].cpu) / (last.received - samples[0].received),
        peak(samples, "worker_bytes"),
    )
    on_disk = {
        topic: sum(file.stat().st_size for file in live.folder.glob(f"kafka/scale.{topic}-*/*.log"))
        for topic in ("checkins", "visits", "days")
    }
    say(f"{users:,} users, {days} days: {status['events']}, releases {status['releases']}")
    say(f"  worker: {cost * 1e6:.2f} CPU-microseconds an event, at most {worker / MB:,.0f} MB")
    say(f"  the gate's child process: at most {peak(samples, 'child_bytes') / MB:,.0f} MB")
    say(f"  Redis: {stored / users:.0f} bytes a user, {ranks / users:.0f} of them rank tables")
    say(f"  Redis at its fullest: {(info['used_memory_peak'] - before) / users:.0f} bytes a user")
    say(
        f"  Redis: {(info['used_cpu_user'] + info['used_cpu_sys']) / last.received * 1e6:.2f} CPU-microseconds an event"
    )
    say(
        "  Kafka, bytes an event:", {topic: round(size / last.received, 1) for topic, size in on_disk.items()}
    )
    return cost, worker < 2000 * MB and stored < 1000 * users and not status["events"]["late"]


async def during_an_audit(users: int, live: Live, kafka: Kafka) -> bool:
    city = simulate(users, 10, kind="dense")
    await send(kafka, islice(city, 7))
    flush = Control("flush", FIRST_MONDAY + timedelta(6)).to_bytes()
    await kafka.send(Output("checkins", number, flush) for number in range(live.services.partitions))
    worker = live.worker("--audit-every-days", 7)
    alone = await watch(worker, kafka, until=lambda sample: sample.auditing)
    # The audit waits while more input is made. An open transaction holds that back until it is a backlog too.
    (child,) = (
        each for each in psutil.Process(worker.pid).children() if "spawn_main" in " ".join(each.cmdline())
    )
    child.suspend()
    async with (
        AIOKafkaProducer(
            bootstrap_servers=live.services.brokers, transactional_id="dam", transaction_timeout_ms=900_000
        ) as dam,
        dam.transaction(),
    ):
        for number in range(live.services.partitions):
            await dam.send_and_wait(live.services.topic("checkins"), flush, partition=number)
        await send(kafka, city)
    child.resume()
    backlog = alone[-1].received + 3 * users * 48
    samples = await watch(worker, kafka, until=lambda sample: sample.received >= backlog)
    beside = [each for each in samples if each.auditing]
    kept = all(each.epochs == alone[-1].epochs for each in samples)
    say(f"Intake alone: {rate(alone):,.0f} events a second. Beside the audit: {rate(beside):,.0f}.")
    say(f"The worker {'kept' if kept else 'lost'} its partitions.")
    return kept and samples[-1].auditing and rate(beside) >= rate(alone) / 2


async def send(kafka: Kafka, frames) -> None:
    for frame in frames:
        await publish(kafka, frame.with_columns(tz=pl.lit(None)), Settings())


async def watch(worker, kafka: Kafka, *, until=lambda _sample: False) -> list[Sample]:
    """A sample every quarter of a second, from the first event until all is through or `until` holds."""
    process, namespace, samples = psutil.Process(worker.pid), await Namespace.open(kafka, wait=True), []
    store = namespace.store
    while True:
        assert worker.poll() is None, worker.log.read_text()
        now, child_bytes = await namespace.look(), 0
        with suppress(psutil.Error):
            child_bytes = max((each.memory_info().rss for each in process.children()), default=0)
        sample = Sample(
            time.monotonic(),
            sum(state.account.received for state in now.intake),
            sum(process.cpu_times()[:2]),
            process.memory_info().rss,
            child_bytes,
            "release" in now.monitor.last_audits and bool(store.ask("EXISTS", store.key("auditing"))),
            any(now.lag["intake"]),
            store.run([("HGET", store.key("intake", number), "epoch") for number in range(len(now.intake))]),
        )
        samples += [sample] if sample.received else []
        idle = not any(any(lag) for lag in now.lag.values())
        if until(sample) or (idle and len(samples) > 1):
            return samples
        await asyncio.sleep(0.25)


def rate(samples: list[Sample]) -> float:
    """Events a second, while there was a backlog."""
    busy = [(first, second) for first, second in pairwise(samples) if first.unread and second.unread]
    return sum(b.received - a.received for a, b in busy) / sum(b.at - a.at for a, b in busy)


def peak(samples: list[Sample], name: str) -> int:
    return max(getattr(sample, name) for sample in samples)


if __name__ == "__main__":
    main()
