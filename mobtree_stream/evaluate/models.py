"""The trees and the baselines, each fitted and tuned on training days alone."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.days.days import Days
from mobtree_stream.evaluate.protocol import without_expiry
from mobtree_stream.settings import Settings
from mobtree_stream.tree import new_tree
from mobtree_stream.tree.routing import nearest, squared_errors, sums_by_group
from mobtree_stream.tree.sample import thinned

TREES = ("adaptive", "fixed")
MODELS = (*TREES, "mean", "kmeans", "dbscan")

_KMEANS_STARTS = 10
_KMEANS_DAYS = 200_000
_DBSCAN_DAYS = 5000  # it takes memory for every pair
_DBSCAN_RADII = (0.1, 0.75, 1.05)  # on check-ins: equal days, a shared slot apart, a slot apart
_DBSCAN_QUANTILES = (0.002, 0.02, 0.1)  # of the distances, for radii that suit denser days
_DBSCAN_MIN_SAMPLES = (3, 10, 30)


class Model(Protocol):
    @property
    def weights(self) -> NDArray[np.float32]:
        """(m, width) prototypes."""

    def route(self, days: Days) -> NDArray[np.int64]:
        """(n,) each day's prototype."""


def fit_model(name: str, train: Days, settings: Settings) -> Model:
    """One of `MODELS`. The trees learn date by date, as the worker does. Baselines get `max_leaves` clusters."""
    if name in TREES:
        return new_tree(replace(without_expiry(settings), tree=name)).partial_fit(train).freeze()
    if name == "mean":
        return Centres(_means(train, np.zeros(len(train), np.int64), 1))
    return _kmeans(train, settings) if name == "kmeans" else _dbscan(train, settings)


@dataclass(frozen=True)
class Centres:
    weights: NDArray[np.float32]

    def route(self, days: Days) -> NDArray[np.int64]:
        return nearest(days, self.weights)


@dataclass(frozen=True)
class _Cores:
    """DBSCAN's rule for a new day: the cluster of the nearest core within the radius, or else noise."""

    weights: NDArray[np.float32]  # the mean of the noise, and then of each cluster
    cores: NDArray[np.float64]  # (c, width)
    cluster: NDArray[np.int64]  # (c,) into weights
    radius: float

    def route(self, days: Days) -> NDArray[np.int64]:
        core = nearest(days, self.cores)
        return np.where(squared_errors(days, self.cores, core) <= self.radius**2, self.cluster[core], 0)


def to_matrix(days: Days) -> Any:
    """(n, width) the days as a SciPy CSR array, as scikit-learn takes them."""
    from scipy.sparse import csr_array

    parts = (days.share, days.column.astype(np.int32), days.starts.astype(np.int32))
    return csr_array(parts, shape=(len(days), days.width))


def _kmeans(train: Days, settings: Settings) -> Model:
    """The best of several k-means++ starts."""
    from sklearn.cluster import KMeans

    patterns, pattern_of = _distinct(thinned(train, _KMEANS_DAYS, settings.seed))
    counts = np.bincount(pattern_of)
    kmeans = KMeans(
        min(settings.max_leaves, len(patterns)), n_init=_KMEANS_STARTS, random_state=settings.seed
    )
    return Centres(kmeans.fit(to_matrix(patterns), sample_weight=counts).cluster_centers_.astype(np.float32))


def _dbscan(train: Days, settings: Settings) -> Model:
    """The radius and core size with the lowest training `l2_day`. Clusters past the limit count as noise."""
    from sklearn.cluster import DBSCAN
    from sklearn.metrics import euclidean_distances

    days = thinned(train, _DBSCAN_DAYS, settings.seed)
    patterns, pattern_of = _distinct(days)
    counts = np.bincount(pattern_of)
    dense = to_matrix(patterns).toarray()
    distances = euclidean_distances(dense.astype(np.float32))
    quantiles = np.quantile(distances[:: len(dense) // 200 + 1], _DBSCAN_QUANTILES)
    radii = sorted({*_DBSCAN_RADII, *(round(float(radius) + 0.01, 2) for radius in quantiles)})

    best, lowest = None, np.inf
    for radius, min_samples in product(radii, _DBSCAN_MIN_SAMPLES):
        found = DBSCAN(radius, min_samples=min_samples, metric="precomputed").fit(
            distances, sample_weight=counts
        )
        if not len(found.core_sample_indices_):
            continue
        cluster = _largest(found.labels_, counts, settings.max_leaves)
        weights = _means(days, cluster[pattern_of], cluster.max() + 1)
        error = np.average(np.sqrt(squared_errors(patterns, weights, cluster)), weights=counts)
        if error < lowest:
            cores = found.core_sample_indices_
            best, lowest = _Cores(weights, dense[cores], cluster[cores], radius), error
    if best is None:
        return fit_model("mean", train, settings)
    return replace(best, weights=_means(train, best.route(train), len(best.weights)))


def _largest(labels: NDArray[np.int64], counts: NDArray[np.int64], limit: int) -> NDArray[np.int64]:
    """Number the `limit` - 1 largest clusters from 1, and all else 0."""
    sizes = np.bincount(labels + 1, counts)[1:]
    kept = np.argsort(-sizes, kind="stable")[: limit - 1]
    number = np.zeros(len(sizes) + 1, np.int64)
    number[kept + 1] = np.arange(1, len(kept) + 1)
    return number[labels + 1]


def _distinct(days: Days) -> tuple[Days, NDArray[np.int64]]:
    """One day of each pattern, and each day's pattern. Equal days get equal sums of random numbers."""
    marks = np.random.default_rng(0).random(days.width)
    sums = np.bincount(days.row, days.share * marks[days.column], len(days))
    _, first, pattern_of = np.unique(sums, return_index=True, return_inverse=True)
    return days[first], pattern_of


def _means(days: Days, group: NDArray[np.int64], groups: int) -> NDArray[np.float32]:
    """(groups, width) each group's mean day; the mean of all for a group without one."""
    sums, sizes = sums_by_group(days, group, groups), np.bincount(group, minlength=groups)
    sums[sizes == 0] = sums.sum(axis=0) / len(days)
    return (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
