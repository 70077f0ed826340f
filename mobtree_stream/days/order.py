"""Sorts visits by user, date, instant, place and slot: an order that owes nothing to their arrival."""

from typing import Any

import numpy as np

from mobtree_stream.checkins.records import Visits
from mobtree_stream.compiled import compiled


def sorted_without_duplicates(visits: Visits) -> Visits:
    """A general sort on five keys is four times slower, as most users' visits come in order already."""
    # The row takes the place of the hash's low bits, so one plain sort groups the users and keeps their order.
    bits = np.uint64(len(visits).bit_length())
    key = np.sort(visits["user"] >> bits << bits | np.arange(len(visits), dtype=np.uint64))
    group = key >> bits
    visits = visits.take((key - (group << bits)).view(np.int64))
    _sort_groups(visits, group, visits[:1].copy())
    distinct: Visits = visits[: _drop_duplicates(visits)]
    return distinct


@compiled
def _sort_groups(visits: Any, group: Any, held: Any) -> None:
    """A Shell sort of each group that needs it. `held` has room for one visit."""
    first, in_order = 0, True
    for end in range(1, len(visits) + 1):
        if end < len(visits) and group[end] == group[first]:
            in_order = in_order and not _before(visits[end], visits[end - 1])
            continue
        gap = 1 if in_order else end - first
        while gap > 1:
            gap = max(1, gap * 5 // 11)
            for row in range(first + gap, end):
                held[0], at = visits[row], row
                while at - gap >= first and _before(held[0], visits[at - gap]):
                    visits[at] = visits[at - gap]
                    at -= gap
                visits[at] = held[0]
        first, in_order = end, True


@compiled
def _before(one: Any, other: Any) -> Any:
    return (one["user"], one["date"], one["instant"], one["place"], one["slot"]) < (
        (other["user"], other["date"], other["instant"], other["place"], other["slot"])
    )


@compiled
def _drop_duplicates(visits: Any) -> int:
    """Move the distinct visits to the front, and return how many they are."""
    kept = min(1, len(visits))
    for row in range(1, len(visits)):
        one, last = visits[row], visits[kept - 1]
        same_moment = one["instant"] == last["instant"] and one["date"] == last["date"]
        if not (same_moment and one["place"] == last["place"] and one["user"] == last["user"]):
            visits[kept] = one
            kept += 1
    return kept
