"""The in/out comparison: how much better attacks do on a user because the counts include them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.audit.attackers import ATTACKERS, applies
from mobtree_stream.audit.counts import Counts
from mobtree_stream.audit.gaps import Gaps, Scores, estimate_gaps
from mobtree_stream.audit.paths import Paths
from mobtree_stream.audit.result import AttackerScore, Band, Rules, Verdict
from mobtree_stream.audit.sample import Sample
from mobtree_stream.audit.scoring import best_tracks, measure
from mobtree_stream.audit.solver import Ints
from mobtree_stream.audit.verdict import judge

ALWAYS_COMPARED = ("dwell", "averaged")
"""The strongest on plain counts and on noisy ones. Any other that does better on the real counts joins them."""

InOut = tuple[NDArray[np.float64], NDArray[np.float64]]
"""Scores when in and when left out, each (attackers or tests, users)."""


class Finding(NamedTuple):
    verdict: Verdict
    reason: str
    gaps: Gaps
    bands: list[Band]


class Attack(NamedTuple):
    shares: dict[str, NDArray[np.float64]]  # of each user's points, in their best track
    measures: dict[str, AttackerScore]


def attack(
    sample: Sample, published: Counts, names: Iterable[str], rng: np.random.Generator, *, measured: bool
) -> Attack:
    """Run attackers on the real counts. The paper's measures are for readers; no verdict needs them."""
    result, overall = Attack({}, {}), sample.users.take(sample.overall)
    for name in names:
        if not applies(name, published):
            continue
        tracks = ATTACKERS[name](published, rng)
        result.shares[name], best = best_tracks(sample.users, tracks)
        if measured:
            result.measures[name] = measure(overall, tracks, best[sample.overall])
    return result


def recovery(
    sample: Sample, real: Attack, without: Callable[[Paths], Counts], rng: np.random.Generator
) -> InOut:
    """Attack again on the counts `without` each fold, and score that fold as out and the next one as in.

    Both scores then come from counts of as many people. Against the real counts, the loss of a whole fold would
    be taken for the effect of one user.
    """
    strongest = max(real.shares, key=lambda name: real.shares[name].mean())
    names = [name for name in real.shares if name in ALWAYS_COMPARED or name == strongest]
    # These scores stand only for a lone user, who has no next fold.
    inside = np.array([real.shares[name] for name in names])
    outside = np.zeros_like(inside)
    for fold, following in zip(sample.folds, sample.folds[1:] + sample.folds[:1], strict=True):
        counts, scored = (
            without(sample.users.take(fold)),
            sample.users.take(np.concatenate([fold, following])),
        )
        for row, name in enumerate(names):
            shares, _ = best_tracks(scored, ATTACKERS[name](counts, rng))
            outside[row, fold] = shares[: len(fold)]
            if following is not fold:
                inside[row, following] = shares[len(fold) :]
    return inside, outside


def membership(users: Paths, inside: Ints, outside: Ints, rules: Rules) -> InOut:
    """Tests of presence, from the count at each of the users' points with them and without, before suppression.

    One is the share of a user's points that are published. Under noise, another is their mean count.
    """

    def tests(heads: Ints) -> NDArray[np.float64]:
        shown = heads >= rules.min_count
        return np.array(
            [users.mean(shown), users.mean(heads * shown)] if rules.noise else [users.mean(shown)]
        )

    return tests(inside), tests(outside)


def conclude(sample: Sample, recovered: InOut, member: InOut, rng: np.random.Generator) -> Finding:
    overall, *of_bands = estimate_gaps(
        Scores(*recovered, *member), rng, [sample.overall, *sample.bands.values()]
    )
    bands = [
        Band(name, sample.band_users[name], *gaps) for name, gaps in zip(sample.bands, of_bands, strict=True)
    ]
    return Finding(*judge(overall, bands), overall, bands)
