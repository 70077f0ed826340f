"""The `counts` audit: would head counts, published under the operator's rules, give people away?"""

from collections.abc import Iterable

import numpy as np

from mobtree_stream.audit.attackers import ATTACKERS
from mobtree_stream.audit.comparison import (
    Attack,
    Finding,
    InOut,
    attack,
    conclude,
    membership,
    recovery,
)
from mobtree_stream.audit.counts import count, draw_noise, publish, rules_of
from mobtree_stream.audit.paths import Paths, located, trace
from mobtree_stream.audit.result import Audit, Rules, not_assessed
from mobtree_stream.audit.sample import draw_sample
from mobtree_stream.audit.solver import Ints
from mobtree_stream.checkins.records import Sightings
from mobtree_stream.dates import DateRange, to_date
from mobtree_stream.settings import Settings

_SPARE_TRACKS = 10_000
NO_COORDINATES = "No event of these dates had coordinates, so there are no head counts to audit."


def audit_counts(sightings: Sightings, window: DateRange, settings: Settings) -> Audit:
    """Audit the counts that `settings` would make of the window. Order and repeats of sightings do not matter."""
    sightings = located(sightings, window)
    if not len(sightings):
        return not_assessed("counts", window, NO_COORDINATES)
    rules = rules_of(settings)
    paths = trace(sightings, window, settings.slot_minutes, rules)
    finding, real = try_rules(paths, rules, ATTACKERS, seeded(settings, window), measured=True)
    return audit_of(finding, real, window, len(paths), rules)


def try_rules(
    paths: Paths, rules: Rules, names: Iterable[str], rng: np.random.Generator, *, measured: bool = False
) -> tuple[Finding, Attack]:
    """Publish under `rules`, in memory, and compare in with out on a fresh split."""
    sample, exact = draw_sample(paths, rng), count(paths)
    published = publish(exact, rules, rng)
    # Strong noise invents far more heads than there are people, and each would need a track.
    most = 2 * len(paths) + _SPARE_TRACKS
    real = attack(sample, published.thinned(most), names, rng, measured=measured)
    recovered = recovery(
        sample, real, lambda users: published.without(users, rules.min_count).thinned(most), rng
    )
    return conclude(
        sample, recovered, membership_under(rules, sample.users, exact.at(sample.users.points), rng), rng
    ), real


def membership_under(rules: Rules, users: Paths, exact: Ints, rng: np.random.Generator) -> InOut:
    """The tests of presence, from the `exact` count at each of the users' points."""
    # Each user gets noise of their own. A shared draw would let a threshold be fitted to it, as no attacker can.
    heads = exact + (draw_noise(rules, len(users.points), rng) if rules.noise else 0)
    return membership(users, heads, heads - 1, rules)


def seeded(settings: Settings, window: DateRange, purpose: int = 0) -> np.random.Generator:
    return np.random.default_rng([settings.seed, window.start % 2**32, purpose])


def audit_of(finding: Finding, real: Attack, window: DateRange, users: int, rules: Rules) -> Audit:
    return Audit(
        subject="counts",
        start=to_date(window.start),
        end=to_date(window.end),
        users=users,
        verdict=finding.verdict,
        reason=finding.reason,
        recovery_gap=finding.gaps.recovery,
        membership_gap=finding.gaps.membership,
        attackers=real.measures,
        bands=finding.bands,
        rules=rules,
    )
