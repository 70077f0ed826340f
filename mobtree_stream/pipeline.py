"""The stages in one process, with no service: what `mobtree run` and the Python API call."""

import datetime
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from mobtree_stream.account import Account
from mobtree_stream.arrays import run_starts
from mobtree_stream.audit.advice import advise
from mobtree_stream.audit.alerts import Alert, update_alerts
from mobtree_stream.audit.counts_audit import audit_counts
from mobtree_stream.audit.result import Audit
from mobtree_stream.audit.table_audit import audit_table
from mobtree_stream.checkins.rejects import REJECTED, Rejected
from mobtree_stream.dates import DateRange, to_number
from mobtree_stream.days.days import Days
from mobtree_stream.errors import InputError
from mobtree_stream.history import History, Track, untracked
from mobtree_stream.periods import Calendar, Learner
from mobtree_stream.release.gate import release_period
from mobtree_stream.release.release import Release
from mobtree_stream.settings import Settings
from mobtree_stream.timing.windows import busiest_window, due_windows, window_from
from mobtree_stream.tree import Tree, new_tree


@dataclass
class Result:
    """All that a run found. Only the releases are meant for the public."""

    days: Days
    tree: Tree
    account: Account
    rejects: Rejected
    releases: list[Release] = field(default_factory=list)
    audits: list[Audit] = field(default_factory=list)

    @property
    def summary(self) -> dict[str, Any]:
        return self.account.summary()

    @property
    def alerts(self) -> list[Alert]:
        firing: dict[str, Alert] = {}
        return [alert for audit in self.audits for alert in update_alerts(firing, audit)]


def run(
    history: History,
    settings: Settings,
    *,
    one_period: bool = False,
    flushes: Collection[int] = (),
    track: Track = untracked,
) -> Result:
    """Visits to days, releases and audits. All windows are due at once, so every seventh is audited."""
    days = history.encode(settings, track)
    result = run_days(days, settings, history.account, one_period=one_period, flushes=flushes, track=track)
    result.rejects = history.rejects
    if settings.audit_every_days:
        dates = days.date[run_starts(days.date)[:-1]].tolist()
        windows = due_windows(dates[0] - 1, dates[-1], dates)
        for window in track(windows, len(windows), "Auditing counts"):
            result.audits.append(audit_counts(history.sightings(window), window, settings))
        result.audits.sort(key=lambda audit: audit.end)
    return result


def run_days(
    days: Days,
    settings: Settings,
    account: Account | None = None,
    *,
    one_period: bool = False,
    flushes: Collection[int] = (),
    track: Track = untracked,
) -> Result:
    """The tree and the gate, on days sorted by date and user. The last date ends a period, as a flush does."""
    account = account or Account(
        users=len(np.unique(days.user)), days=len(days), warm_days=int(days.warm.sum())
    )
    whole = DateRange(int(days.date[0]), int(days.date[-1]))
    calendar = Calendar(running=whole, rules=settings.of_group("tree")) if one_period else Calendar()
    learner = Learner(new_tree(settings), settings, calendar)
    learner.expect_flushes([*flushes, whole.end])
    result = Result(days, learner.tree, account, np.empty(0, REJECTED))
    for date, part in track(days.by_date(), len(run_starts(days.date)) - 1, "Learning and releasing"):
        for period in learner.advance(part, date):
            first, end = np.searchsorted(days.date, [period.dates.start, period.dates.end + 1])
            warm = days[first + np.flatnonzero(days.warm[first:end])]
            previous = result.releases[-1] if result.releases else None
            release, audit = release_period(period.tree, warm, period.dates, settings, previous)
            result.releases += [release] if release else []
            result.audits.append(audit)
    account.published, account.withheld = len(result.releases), len(result.audits) - len(result.releases)
    result.tree = learner.tree
    return result


def audit_week(
    history: History,
    settings: Settings,
    start: datetime.date | None = None,
    *,
    table: pl.DataFrame | None = None,
    with_advice: bool = False,
) -> Audit:
    """The `counts` audit of seven dates from `start`, or of the busiest seven; or that of a published `table`."""
    by_date = history.sightings_by_date()
    if not by_date:
        raise InputError("No event has coordinates, and head counts need them. Add lat and lon.")
    window = busiest_window(by_date) if start is None else window_from(to_number(start))
    sightings = history.sightings(window)
    if not len(sightings):
        raise InputError(
            f"Found 0 events with coordinates from {window}, and at least 1 is needed. "
            f"Choose a --start within {DateRange(min(by_date), max(by_date))}."
        )
    audit = (
        audit_counts(sightings, window, settings)
        if table is None
        else audit_table(table, sightings, window, settings)
    )
    if with_advice:
        audit.advice = advise(sightings, window, settings)
    return audit
