"""The gate: the one way in which a release comes to be. Nothing passes it unattacked."""

import math
from collections.abc import Iterator

import msgspec

from mobtree_stream.audit.release_audit import ReleaseAuditor
from mobtree_stream.audit.result import Audit, not_assessed
from mobtree_stream.dates import DateRange
from mobtree_stream.days.days import Days
from mobtree_stream.release.candidate import Candidate
from mobtree_stream.release.describe import describe
from mobtree_stream.release.release import Release
from mobtree_stream.settings import Settings
from mobtree_stream.tree.frozen import FrozenTree

LEAST_KEPT = 0.25
"""A release that keeps less of the observed slots helps no one."""

# Users are given away by cells that only just reach the floor, so a small rise is often enough.
_FLOOR_FACTORS = (1, 1.1, 1.2, 1.3, 1.5, 1.7, 2, 2.5, 3, 4, 5)
_CLUSTER_FACTOR = 0.7


def release_period(
    tree: FrozenTree, days: Days, period: DateRange, settings: Settings, previous: Release | None
) -> tuple[Release | None, Audit]:
    """Sum a period's warm days through the tree, and coarsen the sums until an attack finds no leak.

    If nothing passes there is no release, and the audit is that of the nearest miss, with a `reason` that
    says why. The result depends on the arguments alone. `previous`, the last release, serves only to describe
    the changes.
    """
    auditor = ReleaseAuditor(days, period, settings.seed)
    if auditor.users < settings.k:
        reason = (
            f"Withheld: the period has {auditor.users} warm users, and a release needs at least "
            f"k = {settings.k}. Add data, or lower --min-days and --min-checkins (on Kafka, in a new namespace)."
        )
        return None, not_assessed("release", period, reason, auditor.users)

    nearest, least = None, math.inf
    for candidate in coarsenings(Candidate.of_leaves(tree, days, settings.k)):
        audit = auditor.audit(candidate, stop_early=True)
        if audit.verdict == "no_leak_found":
            return describe(candidate, audit, previous), audit
        bound = max(gap.high for gap in (audit.recovery_gap, audit.membership_gap) if gap)
        if bound < least:
            nearest, least = candidate, bound

    remedy = "More users, longer periods or longer slots would help."
    if nearest is None:
        reason = f"Withheld: under {LEAST_KEPT:.0%} of the observed slots rest on k = {settings.k} users."
        return None, not_assessed("release", period, f"{reason} {remedy}", auditor.users)
    audit = auditor.audit(nearest)
    reason = f"Withheld: no candidate that keeps {LEAST_KEPT:.0%} of the observed slots passed the audit."
    return None, msgspec.structs.replace(audit, reason=f"{reason} {audit.reason} {remedy}")


def coarsenings(leaves: Candidate) -> Iterator[Candidate]:
    """The candidates that keep enough, finest first: each number of clusters under ever higher floors."""
    floors = sorted({round(leaves.k * factor) for factor in _FLOOR_FACTORS})
    base = leaves.merged()
    while True:
        for floor in floors:
            candidate = base.with_floor(floor).merged()
            if candidate.kept < LEAST_KEPT:
                break
            yield candidate
        if len(base.groups) == 1:
            return
        base = base.merged(int(len(base.groups) * _CLUSTER_FACTOR))
