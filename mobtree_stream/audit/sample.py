"""Which users an audit scores, in which folds they are left out, and their bands of density."""

from dataclasses import dataclass

import numpy as np

from mobtree_stream.audit.paths import Paths
from mobtree_stream.audit.solver import Ints

_EVERYBODY_UP_TO, _FOLDS = 5000, 5
_LARGE_SAMPLE, _LARGE_FOLDS, _BAND_SAMPLE = 2000, 2, 400


@dataclass(frozen=True)
class Sample:
    """The scored users. Every index is into `users`."""

    users: Paths
    folds: list[Ints]
    overall: Ints  # a uniform sample of the population
    bands: dict[str, Ints]  # a uniform sample of each band
    band_users: dict[str, int]  # in the population


def draw_sample(paths: Paths, rng: np.random.Generator) -> Sample:
    """Everybody in five folds; or, of a large population, two folds of 1,000 and more from each thin band."""
    small = len(paths) <= _EVERYBODY_UP_TO
    overall, folds = (len(paths), min(_FOLDS, len(paths))) if small else (_LARGE_SAMPLE, _LARGE_FOLDS)
    shuffled = rng.permutation(len(paths))
    band = np.log10(np.bincount(paths.home)[paths.home[shuffled]] + 0.5).astype(np.int64)
    names = {int(power): f"{10**power}-{10 ** (power + 1) - 1}" for power in np.unique(band)}
    scored = np.arange(len(paths)) < overall
    for power in names:
        scored[np.flatnonzero(band == power)[:_BAND_SAMPLE]] = True
    users = paths.take(shuffled[scored])
    return Sample(
        users=users,
        folds=[np.arange(fold, len(users), folds) for fold in range(folds)],
        overall=np.arange(overall),
        bands={name: np.flatnonzero(band[scored] == power) for power, name in names.items()},
        band_users={name: int(np.count_nonzero(band == power)) for power, name in names.items()},
    )
