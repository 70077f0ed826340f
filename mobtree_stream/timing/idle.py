"""Moves time on in partitions that have fallen silent, and holds back those that run ahead."""

from collections.abc import Sequence
from itertools import pairwise

from mobtree_stream.dates import NO_DATE, to_date
from mobtree_stream.settings import Settings
from mobtree_stream.timing.control import Control
from mobtree_stream.timing.partition import PartitionTime
from mobtree_stream.timing.watermark import last_date_over

MAX_OPEN_DATES = 32


def idle_moves(
    partitions: Sequence[PartitionTime], caught_up: Sequence[bool], now_ms: int, settings: Settings
) -> dict[int, Control]:
    """The control records to write, by partition. One with unread messages is never taken for silent."""
    arrivals = sorted(stamp for partition in partitions for stamp in partition.arrivals_ms)
    if not arrivals:
        return {}
    if all(caught_up) and now_ms - arrivals[-1] > settings.idle_close_hours * 3_600_000:
        idle = [True] * len(partitions)
        by_clock = last_date_over(now_ms * 1000, settings)
        held = (date for each in partitions for date in (*each.spans, min(each.over, each.latest)))
        through = max((date for date in held if date <= by_clock), default=NO_DATE)
    else:
        idle = [
            read and _left_behind(each, arrivals, settings.idle_minutes * 60_000)
            for each, read in zip(partitions, caught_up, strict=True)
        ]
        through = min(each.over for each, follows in zip(partitions, idle, strict=True) if not follows)
    return {
        number: Control("idle", to_date(through), each.last_offset)
        for number, each in enumerate(partitions)
        if idle[number] and each.over < through
    }


def too_far_ahead(partitions: Sequence[PartitionTime], caught_up: Sequence[bool]) -> set[int]:
    """The partitions to pause, so that open dates stay few while a backlog is read.

    Only a partition with unread messages is waited for: one that has none might never move.
    """
    behind = [each.over for each, read in zip(partitions, caught_up, strict=True) if not read]
    return {
        number
        for number, each in enumerate(partitions)
        if behind and each.over > min(behind) + MAX_OPEN_DATES
    }


def _left_behind(partition: PartitionTime, arrivals_ms: list[int], idle_ms: float) -> bool:
    """Whether the others have been receiving for `idle_ms` since this partition last did.

    A pause between two arrivals counts for a quarter of that at most, so a shared silence adds almost
    nothing, while a trickle still adds up.
    """
    since = [stamp for stamp in arrivals_ms if not partition.arrivals_ms or stamp > partition.arrivals_ms[-1]]
    return sum(min(later - earlier, idle_ms / 4) for earlier, later in pairwise(since)) >= idle_ms
