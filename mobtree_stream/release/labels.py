"""Words for a published prototype. They speak of ranks: mobtree does not know what is home or work."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts

_ORDINALS = ("top", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_MOST_STAYS = 3
# Below this share of the days, even the strongest cell is not typical of the cluster.
_TYPICAL = 0.25


class _Stay(NamedTuple):
    weight: float
    first: int  # slot
    end: int  # the slot after the last
    rank: int


def label_of(prototype: NDArray[np.float64]) -> str:
    """Name up to three stays of a (T, L + 2) prototype: runs of slots at half its peak share or more.

    >>> prototype = np.zeros((48, 6))
    >>> prototype[18, 0], prototype[38:41, 1] = 0.9, 0.5
    >>> label_of(prototype)
    'top place at 09:00, second place 19:00 to 20:30'
    """
    observed = prototype[:, :-1]
    slots, max_rank = len(observed), observed.shape[1] - 1
    share = observed.max(axis=1)
    if not share.any():
        return "nothing observed"
    if share.max() < _TYPICAL:
        slot = int(share.argmax())
        place = rank_name(int(observed[slot].argmax()), max_rank)
        return f"mixed days, most often {place} at {clock(slot, slots)}"

    rank = np.where(share >= share.max() / 2, observed.argmax(axis=1), -1)
    stays = [
        _Stay(share[first:end].sum(), first, end, int(rank[first]))
        for first, end in pairwise(run_starts(rank).tolist())
        if rank[first] >= 0
    ]
    if len(stays) > 1 and rank[0] == rank[-1] >= 0:
        morning, night = stays.pop(0), stays.pop()
        stays.append(_Stay(night.weight + morning.weight, night.first, morning.end, night.rank))
    chosen = sorted(sorted(stays, reverse=True)[:_MOST_STAYS], key=lambda stay: stay.first)
    return ", ".join(f"{rank_name(stay.rank, max_rank)} {_when(stay, slots)}" for stay in chosen)


def rank_name(rank: int, max_rank: int) -> str:
    """A prototype's column in words.

    >>> [rank_name(rank, 11) for rank in (0, 10, 11, 12)]
    ['top place', 'place no. 11', 'other places', 'missing']
    """
    if rank >= max_rank:
        return "other places" if rank == max_rank else "missing"
    return f"{_ORDINALS[rank]} place" if rank < len(_ORDINALS) else f"place no. {rank + 1}"


def clock(slot: int, slots: int) -> str:
    """The local time at which a slot starts."""
    hour, minute = divmod(slot * 1440 // slots, 60)
    return f"{hour:02}:{minute:02}"


def _when(stay: _Stay, slots: int) -> str:
    if stay.end - stay.first == slots:
        return "all day"
    if stay.end - stay.first == 1:
        return f"at {clock(stay.first, slots)}"
    if 0 < stay.first - stay.end <= slots // 6:  # "12:00 to 11:00" would look like a slip
        return f"except {clock(stay.end, slots)} to {clock(stay.first, slots)}"
    return f"{clock(stay.first, slots)} to {clock(stay.end, slots)}"
