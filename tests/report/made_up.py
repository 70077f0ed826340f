"""Summaries, audits and series of releases for the report's tests."""

from mobtree_stream.audit.result import Advice, AttackerScore, Audit, Band, Gap, Rules
from mobtree_stream.dates import DateRange, to_date
from tests.release.made_up import MONDAY, crowd, days_of, floored, tree_of

SUMMARY = {
    "events": {"received": 12345, "accepted": 12000, "duplicate": 300, "late": 5, "rejected": 40},
    "rejects": {"swapped_coordinates": 33, "bad_time": 7},
    "users": 800,
    "days": {"encoded": 4000, "warm": 3500},
    "releases": {"published": 1, "withheld": 0},
}


def audit_of(verdict, day=0, subject="counts"):
    """An audit of the week that starts `day` days after the first Monday."""
    audit = Audit(
        subject=subject,
        start=to_date(MONDAY + day),
        end=to_date(MONDAY + day + 6),
        users=800,
        verdict=verdict,
        reason=f"The reason for {verdict}.",
    )
    if verdict != "not_assessed":
        value = {"leak": 0.3, "inconclusive": 0.07, "no_leak_found": 0.01}[verdict] + day % 5 / 200
        audit.recovery_gap = audit.membership_gap = gap = Gap(value, value - 0.04, value + 0.04)
        audit.attackers = {"dwell": AttackerScore(0.35, 1.8)}
        audit.bands = [Band("1-9", 60, gap, None)]
        audit.rules = Rules(8, 30, 1, 0, "none")
    if verdict == "leak":
        audit.advice = [Advice(Rules(6, 60, 10, 0, "none"), 0.4, Gap(0, 0, 0.02), Gap(0, 0, 0.02))]
    return audit


def weekly_releases(weeks):
    """Three routines, of which the last is too thin in every third week."""
    cells, releases = [(0, 0), (1, 1), (2, 2)], []
    for week in range(weeks):
        sizes = [10 + week, 20, 10 * (week % 3)]
        rows = [row for cell, size in zip(cells, sizes, strict=True) for row in crowd(range(size), cell)]
        days = days_of([(user + 1000 * min(visits)[0], 7 * week, visits) for user, _, visits in rows])
        period = DateRange(MONDAY + 7 * week, MONDAY + 7 * week + 6)
        previous = releases[-1] if releases else None
        releases.append(floored(tree_of([cells[0], cells[1:]]), days, 10, previous, period))
    return releases
