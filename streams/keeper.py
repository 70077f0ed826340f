"""A worker's rounds: idle moves, pausing of partitions that run ahead, and the watch for a stall."""

import asyncio
import time
from collections import Counter
from itertools import count

from mobtree_stream.errors import MobtreeError
from mobtree_stream.intake import IntakeState
from mobtree_stream.timing.idle import idle_moves, too_far_ahead
from streams.agents.role import Context
from streams.batching import SESSION_SECONDS
from streams.kafka import Output
from streams.leases import Leases
from streams.store import lost_state

ROUND_SECONDS = 0.5
_ROUNDS_PER_WATCH = 4


class Keeper:
    def __init__(self, context: Context, leases: Leases) -> None:
        self._context, self._leases = context, leases
        self._ends: list[int] = []  # of the input's partitions
        self._stalled: Counter[tuple[str, int]] = Counter()  # for how many watches each thing has stood still

    async def run(self) -> None:
        for rounds in count(1):
            await asyncio.sleep(ROUND_SECONDS)
            for task, every in ((self._keep_time, 1), (self._refresh, 2), (self._watch, _ROUNDS_PER_WATCH)):
                if rounds % every == 0:
                    with self._leases.patience.attempt(task):
                        await task()

    def balance(self) -> tuple[list[IntakeState], list[bool]]:
        """Pause or resume our input partitions. Returns every partition's state, and whether it is caught up."""
        found = self._context.store.states("intake", len(self._ends), IntakeState)
        states = [state for _, state in found]
        caught_up = [offset >= end for (offset, _), end in zip(found, self._ends, strict=True)]
        ahead = too_far_ahead([state.time for state in states], caught_up)
        for lease in self._leases.held.values():
            lease.paused = lease.role.name == "intake" and lease.role.partition in ahead
        return states, caught_up

    async def _refresh(self) -> None:
        context, store = self._context, self._context.store
        if not store.ask("EXISTS", store.key("namespace")):
            raise lost_state(context.services)
        await context.refresh()
        if context.child.busy:  # so that `flush` can tell a long audit from a missing worker
            store.ask("SET", store.key("auditing"), 1, "EX", 5)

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
            await context.kafka.send(
                Output("checkins", number, move.to_bytes(context.services.namespace))
                for number, move in moves.items()
            )

    async def _watch(self) -> None:
        """Exit rather than stay alive and idle: the consumer must poll, and unread messages must get read."""
        context, held = self._context, self._leases.held
        self._leases.drop_lost()
        standing = [("The consumer has been out of its group", self._leases.polls)]
        busy = {lease.role.reads for lease in held.values() if lease.working}
        for topic in {lease.role.reads for lease in held.values()} - busy:
            ends = await context.kafka.ends(topic)
            standing += [
                (
                    f"{tp.topic}, partition {tp.partition}, has had unread messages and no progress",
                    lease.offset,
                )
                for tp, lease in held.items()
                if lease.role.reads == topic and not lease.paused and lease.offset < ends[tp.partition]
            ]
        self._stalled = Counter({each: self._stalled[each] + 1 for each in standing})
        [((what, _), watches)] = self._stalled.most_common(1)
        seconds = context.services.outage_seconds + 2 * SESSION_SECONDS  # a rebalance is no stall
        if (watches - 1) * _ROUNDS_PER_WATCH * ROUND_SECONDS >= seconds:
            raise MobtreeError(f"{what} for {seconds:g} s. Check Kafka's health, and restart the worker.")
