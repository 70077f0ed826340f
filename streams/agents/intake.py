"""The intake agent: check-ins to visits."""

from __future__ import annotations

from collections.abc import AsyncIterator
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np

from mobtree_stream.days.frames import VisitFrame, visit_frames
from mobtree_stream.intake import Intake, IntakeState, Messages
from mobtree_stream.packing import pack
from streams.agents.role import Role, Step
from streams.kafka import Output, Record

if TYPE_CHECKING:
    from streams.batching import Batch


class IntakeRole(Role[IntakeState]):
    name, reads, state_type = "intake", "checkins", IntakeState

    @cached_property
    def _intake(self) -> Intake:
        return Intake(self.context.settings, self.context.secret, self.context.services.namespace)

    async def steps(self, batch: Batch) -> AsyncIterator[Step]:
        context, time = self.context, self.state.time
        over_before = time.over
        taken = self._intake.take(self.state, messages_of(self.partition, batch.records))
        whole = VisitFrame(self.partition, context.partitions, taken.visits, time.over, taken.flushes)
        frames = visit_frames(whole, context.services.shards, time.over > over_before or bool(taken.flushes))
        spans = context.store.key("spans")
        yield Step(
            [Output("visits", shard, pack(frame)) for shard, frame in frames],
            [
                ("HSET", spans, f"{date}:{self.partition}", pack(span))
                for date, span in time.pop_finished_spans().items()
            ],
            [taken.rejects],
        )


def messages_of(partition: int, records: list[Record]) -> Messages:
    count = len(records)
    if count and records[-1].offset - records[0].offset == count - 1:
        offsets = np.arange(records[0].offset, records[0].offset + count)
    else:
        offsets = np.fromiter(map(attrgetter("offset"), records), np.int64, count)
    stamps_ms = np.fromiter(map(attrgetter("timestamp"), records), np.int64, count)
    return Messages(partition, list(map(attrgetter("value"), records)), offsets, stamps_ms)
