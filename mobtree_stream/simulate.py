"""A seeded city whose people follow known routines, for demos, tests and benchmarks."""

import datetime
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.errors import InputError

FIRST_MONDAY = datetime.date(2024, 3, 4)
KINDS = ("checkins", "dense")

_SLOTS, _SLOT_SECONDS = 48, 1800
# Inland, and in a zone whose clocks never change, so that one offset is right on every date.
_CENTRE, _OFFSET = (-1.29, 36.82), "+03:00"
_KM_PER_DEGREE = 111.2
_RURAL_KM = (40.0, 200.0)
_HOME, _WORK, _HAUNT, _ERRAND = range(4)


@dataclass(frozen=True)
class Routine:
    """One kind of day. Its people are at home except during its stays."""

    weekday: float  # relative share of the users on a weekday
    weekend: float
    stays: tuple[tuple[int, float, float], ...]  # (kind of place, from hour, to hour)
    asleep: tuple[float, float] = (23, 7)


ROUTINES = {
    "office": Routine(30, 0, ((_WORK, 9, 17), (_ERRAND, 17, 17.5))),
    "office_and_evening": Routine(16, 0, ((_WORK, 9, 17), (_HAUNT, 17, 22.5))),
    "early_shift": Routine(14, 0, ((_WORK, 5, 13), (_ERRAND, 13, 13.5)), asleep=(21, 4)),
    "late_shift": Routine(14, 0, ((_ERRAND, 13.5, 14), (_WORK, 14, 22.5)), asleep=(1, 9)),
    "night_shift": Routine(12, 0, ((_WORK, 22, 6),), asleep=(8, 15)),
    "at_home": Routine(14, 50, ((_ERRAND, 11, 12),)),
    "day_out": Routine(0, 50, ((_HAUNT, 11, 17), (_ERRAND, 17, 18)), asleep=(0, 8)),
}


def simulate(
    users: int,
    days: int,
    *,
    kind: str = "checkins",
    seed: int = 0,
    start: datetime.date = FIRST_MONDAY,
    begins: Mapping[str, int] | None = None,
    ends: Mapping[str, int] | None = None,
    rural_share: float = 0.0,
    radius_km: float = 8.0,
    checkins_per_day: float = 4.0,
) -> Iterator[pl.DataFrame]:
    """One frame a date, in time order, with the columns user, time, lat, lon, place and routine.

    `kind` "checkins" reports `checkins_per_day` times on average, at a rate that differs from user to user;
    "dense" reports once in every half hour. `routine` is the key in `ROUTINES` that the user's day follows.
    `begins` maps a routine to its first day and `ends` to its first day without it, counting from 0; outside
    those days its people follow the others. Homes lie within `radius_km` of the centre, except those of the
    last `rural_share` of the users, who live 40 to 200 km out and share no place with anyone.

    >>> [frame.shape for frame in simulate(10, 2, kind="dense")]
    [(480, 6), (480, 6)]
    """
    if users < 1 or days < 1:
        raise InputError(f"Cannot simulate {users} users for {days} days; ask for at least 1 of each.")
    if kind not in KINDS:
        raise InputError(f"The kind of city is {kind!r}; set it to one of {', '.join(KINDS)}.")
    if not (0 <= rural_share <= 1 and 0 < radius_km <= 1000 and 0 < checkins_per_day <= 1000 and seed >= 0):
        raise InputError(
            "Set rural_share from 0 to 1, radius_km and checkins_per_day above 0 and up to 1,000, "
            "and the seed to 0 or more."
        )
    if days > (datetime.date.max - start).days:
        raise InputError(f"{days} days from {start} run past the calendar's end; ask for fewer.")
    shares = _shares(days, start, begins or {}, ends or {})
    city = _City(users, round(users * rural_share), radius_km, checkins_per_day, seed)
    return (
        city.live(start + datetime.timedelta(day), shares[day], kind, np.random.default_rng([seed, 1, day]))
        for day in range(days)
    )


def _shares(
    days: int, start: datetime.date, begins: Mapping[str, int], ends: Mapping[str, int]
) -> NDArray[np.float64]:
    """(days, 2, routines) each day's usual shares, and those of the routines that are followed on it."""
    if unknown := (begins.keys() | ends.keys()) - ROUTINES.keys():
        raise InputError(f"There is no routine {min(unknown)!r}; choose from {', '.join(ROUTINES)}.")
    day = np.arange(days)[:, None]
    weekday, weekend = np.array([(routine.weekday, routine.weekend) for routine in ROUTINES.values()]).T
    usual = np.where((day + start.weekday()) % 7 < 5, weekday, weekend)
    first, end = np.array([(begins.get(name, 0), ends.get(name, days)) for name in ROUTINES]).T
    followed = usual * ((first <= day) & (day < end))
    if not followed.any(axis=1).all():
        raise InputError(
            f"No routine is left for day {followed.any(axis=1).argmin()}; keep one for weekdays and one for "
            "weekends."
        )
    return np.stack([usual, followed], axis=1).astype(np.float64)


class _City:
    """Who lives and works where. Places are numbered homes first, then workplaces, then venues."""

    def __init__(self, users: int, rural: int, radius_km: float, checkins_per_day: float, seed: int) -> None:
        rng = np.random.default_rng([seed, 0])
        self.users, self.urban = users, users - rural
        workplaces, self.venues = users // 20 + 3, users // 30 + 5
        self.first_venue = users + workplaces
        homes = np.concatenate([_scatter(rng, self.urban, 0, radius_km), _scatter(rng, rural, *_RURAL_KM)])
        km = np.concatenate(
            [
                homes,
                _scatter(rng, workplaces, 0, radius_km * 0.6),
                _scatter(rng, self.venues, 0, radius_km * 0.8),
                np.repeat(homes[self.urban :], 3, axis=0) + _scatter(rng, 3 * rural, 1, 6),
            ]
        )
        self.lat, self.lon = (_CENTRE + km / _KM_PER_DEGREE).round(6).T  # (places,) degrees

        self.places = np.empty((users, 4), np.int64)  # each user's place of each kind
        self.places[:, _HOME] = np.arange(users)
        self.places[:, _WORK] = users + _popular(rng, workplaces, users)
        self.places[:, _HAUNT] = self.first_venue + _popular(rng, self.venues, users)
        self.places[self.urban :, _WORK:] = np.arange(len(km) - 3 * rural, len(km)).reshape(rural, 3)

        self.taste = rng.random((2, users))  # fixes each user's routine, and the one that they fall back on
        self.rate = checkins_per_day * rng.lognormal(-0.32, 0.8, users)  # the factor's mean is 1
        self.timetable, self.eagerness = _timetables()

    def live(
        self,
        date: datetime.date,
        shares: NDArray[np.float64],
        kind: str,
        rng: np.random.Generator,
    ) -> pl.DataFrame:
        """The check-ins of one date."""
        usual, followed = shares
        taste = self.taste[0] if date.weekday() < 5 else rng.random(self.users)
        routine = _pick(usual, taste)
        routine = np.where(followed[routine] > 0, routine, _pick(followed, self.taste[1]))
        delay = rng.choice([-1, 0, 1], self.users, p=[0.2, 0.6, 0.2])  # slots
        self.places[: self.urban, _ERRAND] = self.first_venue + _popular(rng, self.venues, self.urban)

        if kind == "dense":
            slot, user = np.divmod(np.arange(_SLOTS * self.users), self.users)
        else:
            user = np.repeat(np.arange(self.users), rng.poisson(self.rate))
            drawn = np.searchsorted(self.eagerness, routine[user] + rng.random(len(user)), side="right")
            slot = (drawn + delay[user]) % _SLOTS
        key = np.sort(
            (slot * _SLOT_SECONDS + rng.integers(_SLOT_SECONDS, size=len(slot))) * self.users + user
        )
        # Two check-ins of one user in one second would be duplicates.
        second, user = np.divmod(key[np.diff(key, prepend=-1) > 0], self.users)
        routine = routine[user]
        place = self.places[user, self.timetable[routine, (second // _SLOT_SECONDS - delay[user]) % _SLOTS]]
        return pl.DataFrame(
            {
                "user": user,
                "time": _stamps(date, second),
                "lat": self.lat[place],
                "lon": self.lon[place],
                "place": place,
                "routine": pl.Series(list(ROUTINES)).gather(routine),
            }
        )


def _timetables() -> tuple[NDArray[np.int8], NDArray[np.float64]]:
    """(routines, slots) the kind of place, and (routines * slots,) the running chance of a check-in."""
    hour = np.arange(_SLOTS) * _SLOT_SECONDS / 3600

    def during(first: float, end: float) -> NDArray[np.bool_]:
        return (hour - first) % 24 < (end - first) % 24

    timetable = np.full((len(ROUTINES), _SLOTS), _HOME, np.int8)
    chance = np.ones(timetable.shape)
    for row, routine in enumerate(ROUTINES.values()):
        for place, first, end in routine.stays:
            timetable[row, during(first, end)] = place
        chance[row, during(*routine.asleep)] = 0.1
    chance[timetable != np.roll(timetable, 1, axis=1)] = 10  # people mostly check in on arrival
    return timetable, np.cumsum(chance / chance.sum(axis=1, keepdims=True))


def _stamps(date: datetime.date, second: NDArray[np.int64]) -> pl.Series:
    """RFC 3339 text for rising seconds of a date. Each distinct second is formatted once."""
    new = np.diff(second, prepend=-1) > 0
    clock = pl.Series(second[new] * 10**9, dtype=pl.Int64).cast(pl.Time)
    return clock.dt.strftime(f"{date.isoformat()}T%H:%M:%S{_OFFSET}").gather(np.cumsum(new) - 1)


def _pick(shares: NDArray[np.float64], uniform: NDArray[np.float64]) -> NDArray[np.int64]:
    edges = np.cumsum(shares)
    return np.searchsorted(edges / edges[-1], uniform, side="right")


def _popular(rng: np.random.Generator, choices: int, size: int) -> NDArray[np.int64]:
    """(size,) numbers below `choices`, the low ones more often."""
    return (rng.random(size) ** 2 * choices).astype(np.int64)


def _scatter(rng: np.random.Generator, size: int, inner_km: float, outer_km: float) -> NDArray[np.float64]:
    """(size, 2) km north and east, spread evenly over a ring."""
    radius, angle = np.sqrt(rng.uniform(inner_km**2, outer_km**2, size)), rng.uniform(0, 2 * np.pi, size)
    return np.column_stack([radius * np.cos(angle), radius * np.sin(angle)])
