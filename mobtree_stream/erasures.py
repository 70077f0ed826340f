"""Users who asked to be forgotten."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray


class Erasure(msgspec.Struct, tag="erasure", frozen=True):
    """All of a user's visits and days up to a date are to be left out. Later ones start afresh."""

    user: int
    through: int


def erased(erasures: Sequence[Erasure], user: NDArray[Any], date: NDArray[Any]) -> NDArray[np.bool_]:
    """Which of these visits or days are erased."""
    if not erasures:
        return np.zeros(len(user), bool)
    through = dict(sorted((each.user, each.through) for each in erasures))
    users, dates = np.array(list(through), np.uint64), np.array(list(through.values()))
    row = np.searchsorted(users, user).clip(max=len(users) - 1)
    found: NDArray[np.bool_] = (users[row] == user) & (date <= dates[row])
    return found
