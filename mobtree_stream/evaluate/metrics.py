"""The paper's metrics of a model on a set of days."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts
from mobtree_stream.days.days import Days
from mobtree_stream.evaluate.models import Model

EPSILON = 1e-10  # the paper's
_CHUNK_VALUES = 2**19  # of dense days at a time


class Metrics(msgspec.Struct, frozen=True):
    """Errors are means over days and leave out "missing". The rest is over the leaves that received a day."""

    leaves: int
    k_min: int  # distinct users
    k_median: float
    l2_day: float
    l2_slot: float
    kl: float
    rho: float | None  # correlation of a leaf's users and its mean l2_day; None where either never varies


def measure(model: Model, days: Days) -> Metrics:
    leaf = model.route(days)
    l2_day, l2_slot, kl = _errors(days, model.weights, leaf)
    order = np.lexsort((days.user, leaf))
    users = np.bincount(leaf[order[run_starts(leaf[order], days.user[order])[:-1]]])
    used = users > 0
    error = np.bincount(leaf, l2_day)[used] / np.bincount(leaf)[used]
    users = users[used]
    varies = np.ptp(users) > 0 and np.ptp(error) > 1e-12
    return Metrics(
        leaves=len(users),
        k_min=int(users.min()),
        k_median=float(np.median(users)),
        l2_day=float(l2_day.mean()),
        l2_slot=float(l2_slot.mean()),
        kl=float(kl.mean()),
        rho=float(np.corrcoef(users, error)[0, 1]) if varies else None,
    )


def _errors(days: Days, weights: NDArray[np.float32], leaf: NDArray[np.int64]) -> NDArray[np.float64]:
    """(3, n) each day's l2_day, l2_slot and kl."""
    prototypes = weights.astype(np.float64).reshape(len(weights), days.slots, -1)
    log_q = np.log(_normalised(prototypes))
    errors = np.empty((3, len(days)))
    step = _CHUNK_VALUES // days.width
    for first in range(0, len(days), step):
        part = slice(first, first + step)
        dense = days[part].to_dense()[:, :, :-1]
        by_slot = np.square(dense - prototypes[leaf[part]]).sum(axis=2)
        p = _normalised(dense)
        errors[0, part] = np.sqrt(by_slot.sum(axis=1))
        errors[1, part] = np.sqrt(by_slot).mean(axis=1)
        errors[2, part] = (p * (np.log(p) - log_q[leaf[part]])).sum(axis=2).mean(axis=1)
    return errors


def _normalised(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each slot as a distribution over ranks. An empty slot becomes uniform."""
    padded = np.maximum(rows, 0) + EPSILON
    padded /= padded.sum(axis=2, keepdims=True)
    return padded
