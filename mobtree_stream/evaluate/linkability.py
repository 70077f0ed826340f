"""How often a user's later days are matched to their own earlier ones, among those of all users."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

_PROBES = 5000  # users whose test part is matched; each is still compared with everyone
_CHUNK_VALUES = 2**22  # of similarities at a time


class Linkability(msgspec.Struct, frozen=True):
    """The share of users who come first, by what the attacker sees."""

    raw: float | None  # places; None if only encoded days were given
    encoded: float  # slots and ranks
    cluster: float  # leaves of the adaptive tree
    chance: float


class Traces(NamedTuple):
    """e observations of what users did."""

    user: NDArray[np.uint64]  # (e,)
    feature: NDArray[np.integer[Any]]  # (e,)
    amount: NDArray[np.float64] | None = None  # (e,) 1 each if None


def link_rate(train: Traces, test: Traces, seed: int) -> float:
    """Match profiles of square-rooted counts, weighted by tf-idf, by cosine. A tie among t counts as 1/t."""
    from scipy.sparse import csr_array
    from sklearn.feature_extraction.text import TfidfTransformer

    users, row = np.unique(np.concatenate([train.user, test.user]), return_inverse=True)
    features, column = np.unique(np.concatenate([train.feature, test.feature]), return_inverse=True)

    def counts(traces: Traces, part: slice) -> Any:
        amount = np.ones(len(traces.user)) if traces.amount is None else traces.amount
        return csr_array((amount, (row[part], column[part])), shape=(len(users), len(features))).sqrt()

    tf_idf = TfidfTransformer()
    known = tf_idf.fit_transform(counts(train, slice(len(train.user)))).T.tocsr()
    probes = tf_idf.transform(counts(test, slice(len(train.user), None)))
    probed = np.random.default_rng(seed).permutation(len(users))[:_PROBES]

    credit, step = 0.0, max(_CHUNK_VALUES // len(users), 1)
    for first in range(0, len(probed), step):
        own = probed[first : first + step]
        similarity = (probes[own] @ known).toarray()
        top = similarity >= similarity.max(axis=1, keepdims=True) - 1e-9
        credit += (top[np.arange(len(own)), own] / top.sum(axis=1)).sum()
    return float(credit / len(probed))
