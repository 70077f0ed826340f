"""The paper's protocol: leave out light users, and split each user's check-ins 80:20 in time."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts, starts_of
from mobtree_stream.checkins.records import Visits
from mobtree_stream.days.days import Days
from mobtree_stream.days.encode import encode_with_ranks_of, whole_dates
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings

LEAST_USERS = 2
_LEAST_TO_SPLIT = 2  # check-ins or days of one user: one for each part


@dataclass(frozen=True)
class Parts:
    """The same users' earlier and later days, each sorted by date and user."""

    train: Days
    test: Days


def split_visits(visits: Visits, settings: Settings, users: int | None = None) -> tuple[Visits, Visits]:
    """The first 80% of each chosen user's distinct visits, and the rest, each sorted by user and instant."""
    dates = whole_dates(visits)
    checkins = np.diff(dates.day_starts[dates.user_starts])
    eligible = (np.diff(dates.user_starts) >= settings.min_days) & (
        checkins >= max(settings.min_checkins, _LEAST_TO_SPLIT)
    )
    chosen = _choose(eligible, settings, users)
    visits = dates.visits[np.repeat(chosen, checkins)]
    # A user who crosses zones can have a later instant on an earlier date.
    visits = visits[np.lexsort((visits["instant"], visits["user"]))]
    checkins = checkins[chosen]
    order = np.arange(len(visits)) - np.repeat(starts_of(checkins)[:-1], checkins)
    early = order < np.repeat(checkins * 4 // 5, checkins)
    return visits[early], visits[~early]


def encode_parts(train: Visits, test: Visits, settings: Settings) -> Parts:
    """Ranks come from the training part alone, and from all of it."""
    settings = without_expiry(settings)
    return Parts(encode_with_ranks_of(train, train, settings), encode_with_ranks_of(train, test, settings))


def without_expiry(settings: Settings) -> Settings:
    """Each user is tested at the end of their own history, which can be years before the input's end."""
    return replace(settings, expire_days=36_500)


def split_days(days: Days, settings: Settings, users: int | None = None) -> Parts:
    """Split encoded days. Each user's cut falls between two days, at 80% of the check-ins or just before."""
    days = days.in_order()
    order = np.argsort(days.user, kind="stable")
    starts = run_starts(days.user[order])
    lengths = np.diff(starts)
    so_far = starts_of(np.diff(starts_of(days.visits)[days.starts])[order])
    checkins = np.diff(so_far[starts])
    eligible = (lengths >= max(settings.min_days, _LEAST_TO_SPLIT)) & (checkins >= settings.min_checkins)
    chosen = np.repeat(_choose(eligible, settings, users), lengths)
    early = so_far[1:] <= np.repeat(so_far[starts[:-1]] + checkins * 4 // 5, lengths)
    early[starts[:-1]] = True
    return Parts(days[np.sort(order[chosen & early])], days[np.sort(order[chosen & ~early])])


def _choose(eligible: NDArray[np.bool_], settings: Settings, users: int | None) -> NDArray[np.bool_]:
    """All of the eligible users, or a seeded sample of them."""
    if users is not None and users < LEAST_USERS:
        raise InputError(f"--users is {users}; set it to {LEAST_USERS} or more.")
    found, needed = int(eligible.sum()), users or LEAST_USERS
    if found < needed:
        raise InputError(
            f"{found:,} of {len(eligible):,} users have {settings.min_days} days and "
            f"{settings.min_checkins} check-ins, and {needed:,} are needed; give more input, or lower "
            f"{'--users, ' if users else ''}--min-days or --min-checkins."
        )
    if users is None:
        return eligible
    chosen = np.zeros_like(eligible)
    chosen[np.random.default_rng(settings.seed).choice(np.flatnonzero(eligible), users, replace=False)] = True
    return chosen
