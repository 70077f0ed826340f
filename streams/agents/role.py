"""What the four agents have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import msgspec

from mobtree_stream.checkins.rejects import Rejected, explain
from mobtree_stream.packing import unpack
from mobtree_stream.settings import Settings
from streams.child import Child
from streams.kafka import Kafka, Output
from streams.ledger import Ledger
from streams.services import Services
from streams.store import Claim, Command, FencedError, Store

if TYPE_CHECKING:
    from streams.batching import Batch

_State = TypeVar("_State")
_REJECTS_AT_ONCE = 10_000


@dataclass
class Context:
    """What all the roles of one worker share."""

    settings: Settings
    services: Services
    secret: bytes = field(repr=False)
    kafka: Kafka
    store: Store
    ledger: Ledger
    child: Child
    partitions: int = 0  # of the input

    async def refresh(self) -> None:
        # A broker that is starting may list too few, and dates would then close without the others.
        self.partitions = max(self.partitions, await self.kafka.partitions("checkins"))
        await self.ledger.refresh()


@dataclass
class Step:
    """Output for Kafka, and the writes that go to Redis with the role's state."""

    outputs: list[Output] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    rejects: list[Rejected] = field(default_factory=list)
    last: bool = True  # only a batch's last step moves the offset, so the earlier ones must bear a rerun

    def messages(self) -> Iterator[Output]:
        """Rejects are spelled out as they are sent, for that makes each twenty times as large."""
        yield from self.outputs
        for rows in self.rejects:
            for first in range(0, len(rows), _REJECTS_AT_ONCE):
                for reject in explain(rows[first : first + _REJECTS_AT_ONCE]):
                    yield Output("rejects", 0, msgspec.json.encode(reject))


class Role(ABC, Generic[_State]):
    """One agent's work on one partition, for as long as this worker holds it."""

    name: ClassVar[str]
    reads: ClassVar[str]
    state_type: ClassVar[type[Any]]

    def __init__(self, context: Context, partition: int, claim: Claim, stored: bytes | None) -> None:
        self.context, self.partition, self.claim = context, partition, claim
        self.state: _State = unpack(stored, self.state_type) if stored else self.state_type()
        self.held = True

    @abstractmethod
    def steps(self, batch: Batch) -> AsyncIterator[Step]:
        """Each step is committed, with `state` as it then is, before the next is computed."""

    async def send(self, outputs: Iterable[Output]) -> None:
        """Only while the claim holds: a worker that has been replaced computes from its successor's writes."""
        if not (self.held and self.context.store.holds(self.claim)):
            raise FencedError
        await self.context.kafka.send(outputs)
