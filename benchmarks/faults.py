"""Seeded runs with faults, each compared with a calm run; then how soon work resumes after a fault.

python -m benchmarks.faults [--seeds 50] [--first 0] [--at-once 5] [--without fence|offset] [--repeats 3]

It starts its own Kafka and Redis, and keeps the logs if a run differs. The exit code is then 1.
"""

import argparse
import asyncio
import io
import logging
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median

from tests.faults.harness import calm_run, round_of
from tests.faults.servers import Servers
from tests.faults.trial import ALL, trial

say = partial(print, file=sys.stdout, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--at-once", type=int, default=5, help="seeds that share one round of server faults")
    parser.add_argument("--seconds", type=float, default=30, help="over which a run's input is spread")
    parser.add_argument("--without", choices=["nothing", "fence", "offset"], default="nothing")
    parser.add_argument("--repeats", type=int, default=3, help="of each timed fault")
    options = parser.parse_args()
    logging.disable(logging.CRITICAL)
    folder = Path(tempfile.mkdtemp(prefix="mobtree-faults-"))
    with Servers(folder / "services") as servers, redirect_stdout(io.StringIO()):  # the workers' logs
        failed = asyncio.run(seeded_runs(servers, folder, options)) if options.seeds else 0
        if options.repeats:
            asyncio.run(time_recoveries(servers, folder, options.repeats))
    if failed:
        sys.exit(f"The logs are in {folder}.")
    shutil.rmtree(folder)


async def seeded_runs(servers: Servers, folder: Path, options: argparse.Namespace) -> int:
    calm, seeds = await calm_run(servers, folder), range(options.first, options.first + options.seeds)
    say("Calm run:", calm.results["events"], calm.results["totals"])
    faults: Counter[str] = Counter()
    failed = 0
    for first in range(0, len(seeds), options.at_once):
        some = seeds[first : first + options.at_once]
        runs = await round_of(servers, folder, some, options.seconds, without=options.without)
        for seed, run in zip(some, runs, strict=True):
            differences = run.differences(calm)
            say(f"seed {seed}: {'; '.join(differences) or 'the same'}", *run.fleet.gave_up, sep="\n    ")
            faults += run.faults + Counter(workers_that_gave_up=len(run.fleet.gave_up))
            failed += bool(differences)
    say(f"{len(seeds) - failed} of {len(seeds)} runs equal the calm one. Faults met: {dict(faults)}")
    return failed


async def time_recoveries(servers: Servers, folder: Path, repeats: int) -> None:
    """Until new events in every partition are through intake and encode."""

    async def restarted(fleet):
        await fleet.kill(fleet.members[0])

    async def taken_over(how, fleet):
        await fleet.started(fleet.start())
        await asyncio.sleep(4)  # so that both hold partitions
        began = time.monotonic()
        await getattr(fleet, how)(fleet.members[0], replace=False)
        return began

    async def back(fault, _fleet):
        await getattr(servers, fault)()

    cases = {
        "SIGTERM of one of two workers": partial(taken_over, "terminate"),
        "kill -9 of one of two workers": partial(taken_over, "kill"),
        "kill -9 of the only worker, restarted at once": restarted,
        "Redis restart, from when it answers": partial(back, "redis_restart"),
        "Redis full, from when it has room": partial(back, "redis_full"),
        "Kafka restart, from when it answers": partial(back, "kafka_restart"),
    }
    for name, strike in cases.items():
        seconds = []
        async with trial(servers, folder, layout=[ALL], period_days=366) as run:
            for repeat in range(repeats):
                await run.feed.up_to((2 * repeat + 1) / (2 * repeats))
                await run.catch_up("intake", "encode")
                began = await strike(run.fleet) or time.monotonic()
                await run.feed.up_to((repeat + 1) / repeats)
                await run.catch_up("intake", "encode")
                seconds.append(time.monotonic() - began)
        say(f"{name}: median {median(seconds):.1f} s, longest {max(seconds):.1f} s")


if __name__ == "__main__":
    main()
