"""The audit of a table of counts that is already published, against the check-ins behind it."""

import msgspec
import numpy as np
import polars as pl

from mobtree_stream.audit.attackers import ATTACKERS
from mobtree_stream.audit.comparison import Finding, attack, conclude, membership, recovery
from mobtree_stream.audit.counts import Counts, count, publish, rules_of
from mobtree_stream.audit.counts_audit import NO_COORDINATES, audit_of, seeded
from mobtree_stream.audit.gaps import Gaps
from mobtree_stream.audit.grid import Grid
from mobtree_stream.audit.paths import located, trace
from mobtree_stream.audit.result import Audit, Rules, not_assessed
from mobtree_stream.audit.sample import draw_sample
from mobtree_stream.audit.table import Table, read_table
from mobtree_stream.checkins.records import Sightings
from mobtree_stream.dates import DateRange
from mobtree_stream.settings import Settings

_LEAST_COVER = 0.9
_MOST_TRACKS = 2_000_000


def audit_table(frame: pl.DataFrame, sightings: Sightings, window: DateRange, settings: Settings) -> Audit:
    """Attack a frame of `cell`, `time` and `count`, and again with folds of the users subtracted from it.

    The table tells its own resolution and minimum count; `settings` give its slot length, noise and fill. It
    may count more people than the sightings hold. If it does not count theirs, they cannot be subtracted: the
    verdict is then `not_assessed`, with the attackers' measures alone.
    """
    table = read_table(frame, window, settings)
    sightings = located(sightings, window)
    if not len(sightings):
        return not_assessed("counts", window, NO_COORDINATES)
    if not len(table.heads):
        return not_assessed(
            "counts", window, f"The table has no count from {window}; choose its dates with --start."
        )
    rules = msgspec.structs.replace(
        rules_of(settings), resolution=table.resolution, min_count=int(table.heads.min())
    )
    paths = trace(sightings, window, settings.slot_minutes, rules, table.cells)
    published, rng = _counts_of(table, paths.grid), seeded(settings, window)
    if (heads := published.most_heads()) > _MOST_TRACKS:
        reason = (
            f"The table counts {heads:,} people in one slot, and at most {_MOST_TRACKS:,} can be tracked."
        )
        return not_assessed("counts", window, reason, len(paths))

    sample = draw_sample(paths, rng)
    real = attack(sample, published, ATTACKERS, rng, measured=True)
    cover, telling = _cover(published, count(paths), rules, rng)
    if cover < _LEAST_COVER:
        reason = (
            f"The in/out comparison cannot be made: the table holds only {cover:.0%} of what these check-ins "
            "would put into it. Give the check-ins that it was made from, with its --slot-minutes, --noise and --fill."
        )
        finding = Finding("not_assessed", reason, Gaps(None, None), [])
    else:
        recovered = recovery(sample, real, lambda users: published.without(users, rules.min_count), rng)
        inside = published.at(sample.users.points)
        finding = conclude(sample, recovered, membership(sample.users, inside, inside - 1, rules), rng)
    if finding.verdict == "no_leak_found" and not telling:
        reason = (
            "The in/out comparison cannot be made: these check-ins are too few to show that the table counts "
            "their users. Give all the check-ins that it was made from."
        )
        finding = Finding("not_assessed", reason, Gaps(None, None), [])
    return audit_of(finding, real, window, len(paths), rules)


def _counts_of(table: Table, grid: Grid) -> Counts:
    points, row = np.unique(
        table.slots * grid.cells + np.searchsorted(grid.ids, table.cells), return_inverse=True
    )
    return Counts(grid, points, np.bincount(row, table.heads).astype(np.int64))


def _cover(table: Counts, exact: Counts, rules: Rules, rng: np.random.Generator) -> tuple[float, bool]:
    """The users' heads that the table has room for, as a share of those that `rules` would publish.

    And whether that shows that the table counts these users: a few who alone would publish next to nothing fit
    into anyone's table.
    """
    found, expected = (
        int(np.minimum(counts.at(exact.points), exact.heads).sum())
        for counts in (table, publish(exact, rules, rng))
    )
    telling = expected >= min(exact.heads.sum() / 10, table.heads.sum() / 2)
    return found / expected if expected else float(found > 0), bool(telling)
