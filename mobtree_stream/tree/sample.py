"""The bounded sample of recent days from which the adaptive tree learns."""

import numpy as np

from mobtree_stream.days.days import Days
from mobtree_stream.settings import Settings

LEAST_DATES = 14
"""The sample spans this many dates however large they are, so it always holds weekdays and weekends."""

_ENTRIES_PER_DAY = 12  # a day with more entries takes the room of several


def capacity(settings: Settings) -> int:
    """The days that the sample may hold: enough for every leaf to show its users several times over."""
    return min(max(8 * settings.max_leaves * split_users(settings), 2**15), 2**18)


def split_users(settings: Settings) -> int:
    return settings.split_users or settings.k


def thinned(days: Days, room: int, seed: int) -> Days:
    """About as many of the days as fit in `room`, drawn evenly at random and kept in their order."""
    load = max(len(days), len(days.column) // _ENTRIES_PER_DAY)
    if load <= room:
        return days
    random = np.random.default_rng([seed, int(days.date[0])])
    return days[np.sort(random.choice(len(days), max(len(days) * room // load, 1), replace=False))]


def newest(days: Days, room: int) -> Days:
    """The last days that fit in `room`."""
    first = max(len(days) - room, int(days.starts.searchsorted(days.starts[-1] - room * _ENTRIES_PER_DAY)))
    return days[first:] if first > 0 else days
