"""What is known of time in one input partition."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts
from mobtree_stream.checkins.records import Visits
from mobtree_stream.dates import NO_DATE, to_number
from mobtree_stream.settings import Settings
from mobtree_stream.timing import watermark
from mobtree_stream.timing.control import Control

Span = tuple[int, int]
"""The positions of a date's first and last accepted event in a partition."""

_TICKS_PER_IDLE = 20  # arrivals are remembered this finely
_ARRIVALS_KEPT = 2 * _TICKS_PER_IDLE


class PartitionTime(msgspec.Struct):
    leaders: watermark.Leaders = msgspec.field(default_factory=watermark.no_leaders)
    over: int = NO_DATE  # every date up to this one is over here
    latest: int = NO_DATE  # the latest date that holds an event
    spans: dict[int, Span] = {}  # of the dates that are not over
    arrivals_ms: list[int] = []  # the broker's recent stamps, thinned; the last is exact
    last_offset: int = -1  # of the last message that was no control record

    def admit(self, visits: Visits, settings: Settings) -> NDArray[np.bool_]:
        """Take in visits in log order, and say which are on time. Batch sizes make no difference."""
        self.leaders, over = watermark.advance(self.leaders, visits, settings)
        on_time = visits["date"] > np.maximum(over[:-1], self.over)
        self.over = max(self.over, int(over[-1]))

        date, position = visits["date"][on_time], visits["position"][on_time]
        order = np.argsort(date, kind="stable")
        edges = run_starts(date[order])
        first, last = order[edges[:-1]], order[edges[1:] - 1]
        for each, start, end in zip(
            *(x.tolist() for x in (date[first], position[first], position[last])), strict=True
        ):
            self.spans[each] = (self.spans.get(each, (start,))[0], end)
            self.latest = max(self.latest, each)
        return on_time

    def note_arrivals(self, stamps_ms: NDArray[np.int64], last_offset: int, settings: Settings) -> None:
        stamps = np.maximum.accumulate(np.concatenate([np.array(self.arrivals_ms, np.int64), stamps_ms]))
        ticks = stamps // max(1, int(settings.idle_minutes * 60_000 / _TICKS_PER_IDLE))
        kept = np.union1d(run_starts(ticks)[:-1], [len(stamps) - 1])
        self.arrivals_ms, self.last_offset = stamps[kept[-_ARRIVALS_KEPT:]].tolist(), last_offset

    def obey(self, control: Control) -> None:
        if control.kind == "flush" or self.last_offset <= control.last_offset:
            self.over = max(self.over, to_number(control.through))

    def pop_finished_spans(self) -> dict[int, Span]:
        return {date: self.spans.pop(date) for date in list(self.spans) if date <= self.over}
