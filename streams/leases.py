"""The partitions that this worker holds, and the commit that every agent makes."""

import logging
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from faust.types import TP

from mobtree_stream.errors import MobtreeError
from mobtree_stream.packing import pack
from streams.agents.role import Context, Role
from streams.alerts import gap_alert
from streams.batching import Batch
from streams.outages import Patience
from streams.services import OutageError
from streams.store import FencedError

_RETRY_SECONDS = 1.0
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Lease:
    role: Role[Any]
    out: bool = False  # a batch is on its way to the agent, or with it
    working: bool = False  # the agent has begun on it
    paused: bool = False
    erasures: int = 0  # how many the agent has been shown

    @property
    def offset(self) -> int:
        return self.role.claim.offset


class Leases:
    def __init__(self, context: Context, roles: Collection[type[Role[Any]]]) -> None:
        self.held: dict[TP, Lease] = {}
        self._context = context
        self._roles = {context.services.topic(role.reads): role for role in roles}
        self.patience = Patience(context.services)
        self.polls = 0  # how often the consumer has come for work
        self._retry_at = 0.0
        self._resets = 0
        self._assigned: set[TP] = set()

    def reset(self) -> None:
        """Work that is under way goes on, as an audit may be an hour old. `ready` ends it if it has moved."""
        for tp in [tp for tp, lease in self.held.items() if not lease.working]:
            self._drop(tp)
        self._resets += 1

    def give_up(self) -> None:
        for tp in list(self.held):
            self._drop(tp)

    def drop_lost(self) -> None:
        """Without a batch to commit, a lease would never learn that Redis has gone back."""
        for tp, lease in list(self.held.items()):
            if not self._context.store.holds(lease.role.claim):
                self._drop(tp)

    async def ready(self, assigned: Collection[TP]) -> Mapping[TP, Batch]:
        self.polls += 1
        for tp in self.held.keys() - assigned:
            self._drop(tp)
        for tp in self._assigned - set(assigned):
            self.patience.forget(tp)
        self._assigned = set(assigned)
        if (unheld := set(assigned) - self.held.keys()) and time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            with self.patience.attempt("claim"):
                await self._claim(unheld)
                self._retry_at = 0
        return {
            tp: Batch(*tp, lease.offset, lease.offset, lease=lease)
            for tp, lease in self.held.items()
            if not lease.out and not lease.paused
        }

    def hand_out(self, batch: Batch) -> bool:
        lease: Lease = batch.lease
        erasures = len(self._context.ledger.erasures)
        lease.out = lease.role.held and (batch.end != batch.start or lease.erasures < erasures)
        lease.erasures = erasures
        return lease.out

    def busy(self) -> bool:
        return any(lease.out for lease in self.held.values())

    def offsets(self) -> Mapping[TP, int]:
        return {tp: lease.offset for tp, lease in self.held.items()}

    async def process(self, batch: Batch) -> None:
        """Put a batch through its role. After a failure the lease is dropped, and claimed afresh from Redis."""
        lease: Lease = batch.lease
        if not lease.role.held:
            return
        tp, done, lease.working = TP(batch.topic, batch.partition), False, True
        try:
            with self.patience.attempt(tp):
                await self._check_continuity(batch, lease)
                await self._run(batch, lease)
                done = True
        except Exception as error:
            if not self._was_replaced(lease, error):
                raise
            _log.info("%s:%d was taken over; its last output will be dropped as a repeat.", *tp)
        lease.out = lease.working = False
        if not done and lease.role.held:
            self._drop(tp)
            self._retry_at = time.monotonic() + _RETRY_SECONDS

    async def _run(self, batch: Batch, lease: Lease) -> None:
        """For each step: 1. the role computes; 2. Kafka takes the output; 3. Redis takes state and offset.

        A crash after 2 repeats output, which readers drop. The other order would lose it.
        """
        context, role = self._context, lease.role
        async for step in role.steps(batch):
            if step.outputs or any(map(len, step.rejects)):
                await role.send(step.messages())
            offset = batch.end if step.last else batch.start
            context.store.commit(role.claim, offset, pack(role.state), step.commands)

    async def _claim(self, partitions: set[TP]) -> None:
        context, resets = self._context, self._resets
        await context.refresh()
        if resets == self._resets:  # or a rebalance has come between
            for tp in sorted(partitions):
                role = self._roles[tp.topic]
                claim, state = context.store.claim(role.name, tp.partition)
                self.held[tp] = Lease(role(context, tp.partition, claim, state))

    async def _check_continuity(self, batch: Batch, lease: Lease) -> None:
        """A consumer whose offset is out of range starts over in silence. Say so."""
        first = batch.records[0].offset if batch.records else batch.end
        if first < batch.start:
            raise MobtreeError(
                f"{batch.topic} has lost messages: partition {batch.partition} ends before offset {batch.start}, "
                "which was already read. If the topic was made anew, use another --namespace."
            )
        if first > batch.start:
            kept = (await self._context.kafka.offsets(lease.role.reads))[batch.partition]
            if kept.start > batch.start:
                await self._context.kafka.send(
                    [gap_alert(batch.topic, batch.partition, range(batch.start, kept.start))]
                )

    def _was_replaced(self, lease: Lease, error: Exception) -> bool:
        """Before it meets the fence, a worker may trip over what its successor has written."""
        return isinstance(error, FencedError) or (
            not isinstance(error, OutageError) and not self._context.store.holds(lease.role.claim)
        )

    def _drop(self, tp: TP) -> None:
        self.held.pop(tp).role.held = False
