"""Runs a city through real workers while things break. Each run is compared with a calm one.

A seed fixes the layout of the workers, their faults, and how the events are dealt to partitions. The seeds of a
round run at once, each in its own namespace, and share the faults of Kafka and Redis. The exact moment at which
a fault lands is up to the machine.
"""

import asyncio
import signal
from contextlib import suppress
from random import Random

from mobtree_stream.errors import MobtreeError
from tests.faults.servers import SERVER_FAULTS
from tests.faults.trial import ALL, trial

LAYOUTS = (
    (ALL, ALL),
    (("intake", "encode"), ("encode", "tree", "monitor")),
    (("intake", "tree"), ("encode", "monitor"), ALL),
    (("intake",), ("encode",), ("tree", "monitor")),
)
WORKER_FAULTS = ("kill", "kill", "terminate", "freeze", "join_and_leave")


async def calm_run(servers, folder):
    async with trial(servers, folder) as calm:
        await calm.finish()
    return calm


async def round_of(servers, folder, seeds, seconds, server_faults=SERVER_FAULTS, without="nothing"):
    """A trial for each seed, with its input spread over `seconds`."""
    steady, together = asyncio.Lock(), asyncio.Barrier(len(seeds) + 1)

    async def seeded(seed):
        async with trial(servers, folder, seed, LAYOUTS[seed % len(LAYOUTS)], without) as run:
            run.fleet.steady = steady
            await together.wait()
            feeding, random = (
                asyncio.create_task(run.feed.unreliably(seconds, steady)),
                Random(f"workers {seed}"),
            )
            while not feeding.done():
                await asyncio.sleep(random.uniform(1, 4))
                if run.fleet.unstruck():
                    run.faults[await _strike(run.fleet, random)] += 1
            await feeding
            await together.wait()
            try:
                await run.finish()
            except MobtreeError as error:
                run.fleet.problems.append(str(error))
        run.faults.update(server_faults, resent_events=run.feed.resent, aborted_events=run.feed.aborted)
        return run

    async with asyncio.TaskGroup() as group:
        runs, random = [group.create_task(seeded(seed)) for seed in seeds], Random(f"servers {seeds[0]}")
        await together.wait()
        for fault in random.sample(server_faults, len(server_faults)):
            await asyncio.sleep(random.uniform(0, seconds / len(server_faults)))
            async with steady:
                await getattr(servers, fault)()
        await together.wait()
    return [run.result() for run in runs]


async def _strike(fleet, random):
    fault, member = random.choice(WORKER_FAULTS), random.choice(fleet.unstruck())
    moment, role = random.choice([None, "compute", "send", "commit", "commit"]), random.choice(member.roles)
    if fault == "join_and_leave":
        guest = fleet.start(random.sample(ALL, random.randint(1, len(ALL))))
        guest.struck = True
        await fleet.started(guest)
        await asyncio.sleep(random.uniform(2, 5))
        await fleet.terminate(guest, replace=False)
    elif fault == "terminate":
        await fleet.terminate(member)
    else:
        await getattr(fleet, fault)(member, moment, role)
    return fault


async def wake_a_replaced_worker(servers, folder, without="nothing"):
    """It freezes in the middle of a batch, and wakes when another has gone days further."""
    async with trial(servers, folder, without=without) as run:
        (sleeper,) = run.fleet.members
        await run.feed.up_to(0.2)
        await run.catch_up("intake", "encode")
        await spring(run, sleeper, "SIGSTOP compute encode", 0.35)
        run.fleet.start()
        await run.feed.up_to(0.5)
        await run.catch_up("intake", "encode")
        async with run.namespace() as namespace:
            (before,) = await namespace.kafka.ends("days")
            sleeper.process.send_signal(signal.SIGCONT)
            await asyncio.sleep(3)
            run.faults["frames_sent_on_waking"] = (await namespace.kafka.ends("days"))[0] - before
        with suppress(MobtreeError):  # without results, everything differs
            await run.finish()
    return run


async def kill_before_a_commit(servers, folder, without="nothing"):
    """Kafka has intake's output, and Redis has not yet its offset."""
    async with trial(servers, folder, without=without) as run:
        (victim,) = run.fleet.members
        await run.feed.up_to(0.2)
        await run.catch_up("intake")
        await spring(run, victim, "SIGKILL commit intake", 0.35)
        run.fleet.start()
        await run.finish()
    return run


async def spring(run, member, order, share):
    """Lay a trap, and send events until the worker has walked into it."""
    member.struck = True
    member.orders.write_text(order)
    await run.feed.up_to(share)
    async with asyncio.timeout(300):
        while member.orders.exists():
            await asyncio.sleep(0.05)
