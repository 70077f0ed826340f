"""A worker's rounds: idle moves, pausing of partitions that run ahead, and the watch for a stall."""

import asyncio
import time
from collections import Counter

from faust.types import TP

from mobtree_stream.errors import MobtreeError
from mobtree_stream.intake import IntakeState
from mobtree_stream.timing.idle import idle_moves, too_far_ahead
from streams.agents.role import Context
from streams.kafka import Output, explained
from streams.leases import Leases
from streams.outages import Patience
from streams.store import lost_state

ROUND_SECONDS = 0.5
_ROUNDS_PER_WATCH = 10


class Keeper:
    def __init__(self, context: Context, leases: Leases) -> None:
        self._context, self._leases = context, leases
        self._ends: list[int] = []  # of the input's partitions
        self._stalled: Counter[tuple[TP, int]] = (
            Counter()
        )  # watches for which a partition has stood at an offset
        self.patience = Patience(context.services)

    async def run(self) -> None:
        context, rounds = self._context, 0
        while True:
            await asyncio.sleep(ROUND_SECONDS)
            rounds += 1
            with self.patience, explained(context.services):
                if not context.store.ask("EXISTS", context.store.key("namespace")):
                    raise lost_state(context.services)
                await self._keep_time()
                if rounds % 2 == 0:
                    await context.refresh()
                    if context.child.busy:  # so that `flush` can tell a long audit from a missing worker
                        context.store.ask("SET", context.store.key("auditing"), 1, "EX", 5)
                if rounds % _ROUNDS_PER_WATCH == 0:
                    await self._watch()

    def balance(self) -> tuple[list[IntakeState], list[bool]]:
        """Pause or resume our input partitions. Returns every partition's state, and whether it is caught up."""
        found = self._context.store.states("intake", len(self._ends), IntakeState)
        states = [state for _, state in found]
        caught_up = [offset >= end for (offset, _), end in zip(found, self._ends, strict=True)]
        ahead = too_far_ahead([state.time for state in states], caught_up)
        for lease in self._leases.held.values():
            lease.paused = lease.role.name == "intake" and lease.role.partition in ahead
        return states, caught_up

    async def _keep_time(self) -> None:
        """The holder of input partition 0 writes the idle moves. They are safe to write twice."""
        context = self._context
        ours = {lease.role.partition for lease in self._leases.held.values() if lease.role.name == "intake"}
        if not ours:
            return
        now_ms = time.time_ns() // 1_000_000
        self._ends = await context.kafka.ends("checkins", context.partitions)
        states, caught_up = self.balance()
        if 0 in ours:
            moves = idle_moves([state.time for state in states], caught_up, now_ms, context.settings)
            async with asyncio.timeout(context.services.outage_seconds):
                await context.kafka.send(
                    Output("checkins", number, move.to_bytes()) for number, move in moves.items()
                )

    async def _watch(self) -> None:
        """Exit rather than stay alive and idle: a partition with unread messages must move."""
        context, waiting = self._context, []
        leases = {tp: lease for tp, lease in self._leases.held.items() if not lease.out and not lease.paused}
        for topic in {lease.role.reads for lease in leases.values()}:
            ends = await context.kafka.ends(topic)
            waiting += [
                (tp, lease.offset)
                for tp, lease in leases.items()
                if lease.role.reads == topic and lease.offset < ends[tp.partition]
            ]
        self._stalled = Counter({each: self._stalled[each] + 1 for each in waiting})
        for (tp, _), watches in self._stalled.most_common(1):
            if (watches - 1) * _ROUNDS_PER_WATCH * ROUND_SECONDS >= context.services.outage_seconds:
                raise MobtreeError(
                    f"{tp.topic}, partition {tp.partition}, has had unread messages and no progress for "
                    f"{context.services.outage_seconds:g} s. Check Kafka's health, and restart the worker."
                )
