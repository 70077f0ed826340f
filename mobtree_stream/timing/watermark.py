"""An input partition's watermark: the latest event time that three distinct users have reached."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.checkins.records import Visits
from mobtree_stream.compiled import compiled
from mobtree_stream.dates import DAY_US, HOUR_US, NO_DATE
from mobtree_stream.settings import Settings

# A tag is 16 bits of a user's hash: enough to tell three users apart, and too few to say who they are.
LEADER = np.dtype([("tag", "<i8"), ("instant", "<i8")])
Leaders = NDArray[np.void]
"""(3,) of LEADER: the users who have got furthest, first to third. One stray event moves only the first."""

_WESTERNMOST_US = 12 * HOUR_US


def no_leaders() -> Leaders:
    return np.zeros(3, LEADER)


def last_date_over(instant_us: Any, settings: Settings) -> Any:
    """The latest date whose end, in the westernmost zone and with the grace, lies before each instant."""
    return (instant_us - 1 - _WESTERNMOST_US - int(settings.grace_hours * HOUR_US)) // DAY_US - 1


def advance(leaders: Leaders, visits: Visits, settings: Settings) -> tuple[Leaders, NDArray[np.int64]]:
    """The new leaders, and (n + 1,) the last date that is over before each visit, and after them all."""
    after, watermark = leaders.copy(), np.empty(len(visits) + 1, np.int64)
    _follow(after, visits, watermark)
    return after, np.maximum(last_date_over(watermark, settings), NO_DATE)


@compiled
def _follow(leaders: Any, visits: Any, watermark: Any) -> None:
    for row in range(len(visits)):
        watermark[row] = leaders[2]["instant"]
        tag, instant = np.int64(visits[row]["user"] >> 48), visits[row]["instant"]
        place = 0
        while place < 2 and leaders[place]["tag"] != tag:
            place += 1
        if instant > leaders[place]["instant"]:
            while place and leaders[place - 1]["instant"] < instant:
                leaders[place] = leaders[place - 1]
                place -= 1
            leaders[place]["tag"], leaders[place]["instant"] = tag, instant
    watermark[-1] = leaders[2]["instant"]
