"""Closes dates: drops duplicates, adds each date to the rank tables, and encodes its days."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts
from mobtree_stream.checkins.limits import MAX_VISITS_PER_DAY
from mobtree_stream.checkins.records import Visits
from mobtree_stream.checkins.rejects import Reason, Rejected, rejected
from mobtree_stream.compiled import compiled
from mobtree_stream.days.days import Days
from mobtree_stream.days.order import sorted_without_duplicates
from mobtree_stream.days.ranks import MAX_PLACES, PLACE, RankTables
from mobtree_stream.settings import Settings


@dataclass(frozen=True)
class WholeDates:
    """All the visits of u users on some dates, sorted by user, date, instant and place."""

    visits: Visits  # without duplicates, and within the limit for a user and day
    day_starts: NDArray[np.int64]  # (days + 1,) into visits
    user_starts: NDArray[np.int64]  # (u + 1,) into days
    users: NDArray[np.uint64]  # (u,) rising
    duplicates: int
    rejects: Rejected


def encode_with_ranks_of(train: Visits, visits: Visits, settings: Settings) -> Days:
    """The days of `visits`, with ranks and warmth as they stand at the end of `train`."""
    known, dates = whole_dates(train), whole_dates(visits)
    # One blank table more, at the end, serves every user whom `train` lacks.
    tables, _ = close_dates(RankTables.blank(len(known.users)), known, settings)
    tables = RankTables(
        np.concatenate([tables.heads, RankTables.blank(1).heads]),
        np.append(tables.starts, tables.starts[-1]),
        tables.places,
    )
    rows = np.where(
        np.isin(dates.users, known.users), np.searchsorted(known.users, dates.users), len(known.users)
    )
    return close_dates(tables[rows], dates, settings, learn=False)[1]


def whole_dates(visits: Visits) -> WholeDates:
    """Takes the visits of some dates in any order."""
    received, visits = len(visits), sorted_without_duplicates(visits)
    duplicates = received - len(visits)

    day_starts = run_starts(visits["user"], visits["date"])
    lengths = np.diff(day_starts)
    excess = visits[:0]
    if lengths.max(initial=0) > MAX_VISITS_PER_DAY:
        within = np.arange(len(visits)) - np.repeat(day_starts[:-1], lengths) < MAX_VISITS_PER_DAY
        visits, excess = visits[within], visits[~within]
        day_starts = run_starts(visits["user"], visits["date"])

    user_of_day = visits["user"][day_starts[:-1]]
    user_starts = run_starts(user_of_day)
    rejects = rejected(excess["position"], excess["source"], Reason.too_many_visits)
    return WholeDates(visits, day_starts, user_starts, user_of_day[user_starts[:-1]], duplicates, rejects)


def close_dates(
    tables: RankTables, dates: WholeDates, settings: Settings, *, learn: bool = True
) -> tuple[RankTables, Days]:
    """The new tables of `dates.users`, and their days, sorted by date and user."""
    visits, first = dates.visits, dates.day_starts[:-1]
    after = RankTables(
        tables.heads.copy(), np.zeros_like(tables.starts), np.empty(len(tables.places) + len(visits), PLACE)
    )
    rank, warm = np.empty(len(visits), np.uint16), np.empty(len(first), bool)
    rules = (settings.max_rank, settings.min_days, settings.min_checkins, settings.expire_days, learn)
    _rank_visits(
        (visits, dates.day_starts, dates.user_starts),
        (tables.starts, tables.places),
        (after.heads, after.starts, after.places),
        rules,
        rank,
        warm,
    )
    date = visits["date"][first]
    order = np.argsort(date.astype(np.uint16), kind="stable")
    column = visits["slot"] * np.uint16(settings.max_rank + 1) + rank
    starts = np.zeros(len(first) + 1, np.int64)
    columns, counts = np.empty(len(visits), np.uint16), np.empty(len(visits), np.uint32)
    _count_columns(column, dates.day_starts, order, starts, columns, counts)
    days = Days(
        settings.slots,
        settings.max_rank,
        visits["user"][first[order]],
        date[order],
        warm[order],
        starts,
        columns[: starts[-1]],
        counts[: starts[-1]],
    )
    return RankTables(after.heads, after.starts, after.places[: after.starts[-1]]), days


@compiled
def _rank_visits(dates: Any, before: Any, after: Any, rules: Any, rank: Any, warm: Any) -> None:
    """Walk each user's days in order. Fills `after`, each visit's `rank` and each day's `warm`."""
    visits, day_starts, user_starts = dates
    old_starts, old_places = before
    heads, starts, places = after
    max_rank, min_days, min_checkins, expire_days, learn = rules
    for user in range(len(heads)):
        head, table = heads[user], places[starts[user] :]
        size = old_starts[user + 1] - old_starts[user]
        for entry in range(size):
            table[entry] = old_places[old_starts[user] + entry]
        for day in range(user_starts[user], user_starts[user + 1]):
            first, end = day_starts[day], day_starts[day + 1]
            if learn:
                if visits[first]["date"] - head["last_date"] > expire_days:
                    size = head["days"] = head["visits"] = 0
                for visit in range(first, end):
                    size = _count_visit(table, size, visits[visit]["place"])
                if size == MAX_PLACES:
                    size //= 2
                head["last_date"] = visits[first]["date"]
                head["days"] = min(np.int64(head["days"]) + 1, 0xFFFF)
                head["visits"] = min(np.int64(head["visits"]) + end - first, 0xFFFFFFFF)
            warm[day] = head["days"] >= min_days and head["visits"] >= min_checkins
            for visit in range(first, end):
                rank[visit] = max_rank
                for entry in range(min(size, max_rank)):
                    if table[entry]["place"] == visits[visit]["place"]:
                        rank[visit] = entry
        starts[user + 1] = starts[user] + size


@compiled
def _count_visit(table: Any, size: int, place: int) -> int:
    """Count one visit and move its place up to where it now belongs. Returns the table's new size."""
    entry = 0
    while entry < size and table[entry]["place"] != place:
        entry += 1
    if entry == MAX_PLACES:
        return size
    count = np.int64(table[entry]["visits"]) + 1 if entry < size else 1
    size = max(size, entry + 1)
    while entry:
        above = table[entry - 1]
        if above["visits"] > count or (above["visits"] == count and above["place"] < place):
            break
        table[entry] = above
        entry -= 1
    table[entry]["place"], table[entry]["visits"] = place, count
    return size


@compiled
def _count_columns(column: Any, day_starts: Any, order: Any, starts: Any, columns: Any, counts: Any) -> None:
    """Write the days in `order` as sparse rows. Visits come in time order, so columns are nearly sorted."""
    for row in range(len(order)):
        first = end = starts[row]
        for visit in range(day_starts[order[row]], day_starts[order[row] + 1]):
            entry = end
            while entry > first and columns[entry - 1] > column[visit]:
                entry -= 1
            if entry > first and columns[entry - 1] == column[visit]:
                counts[entry - 1] += 1
                continue
            for moved in range(end, entry, -1):
                columns[moved], counts[moved] = columns[moved - 1], counts[moved - 1]
            columns[entry], counts[entry] = column[visit], 1
            end += 1
        starts[row + 1] = end
