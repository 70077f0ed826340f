"""Finds each event's zone, and with it the instant and the local clock."""

import datetime
import re
import threading
import zoneinfo
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
import tzfpy
from numpy.typing import NDArray

from mobtree_stream.checkins.times import NAIVE, Times, on_earth, parse_offset
from mobtree_stream.dates import DAY_US, MINUTE_US
from mobtree_stream.settings import Settings

# A zone is a number: minutes east, or _NAMED plus an index into _NAMES, or one of these two.
NO_ZONE, BAD_ZONE = 9998, 9999
_NAMED = 10_000
_EPOCH = datetime.datetime(1970, 1, 1)
_MINUTES = re.compile(r"[+-]?\d{1,3}(\.0*)?", re.ASCII)


class _Numbering(dict[str, int]):
    """Numbers IANA names as they are first met. Only real names get here, so it stays small."""

    def __init__(self) -> None:
        super().__init__({"": NO_ZONE})
        self.zones: dict[int, zoneinfo.ZoneInfo] = {}
        self._lock = threading.Lock()

    def __missing__(self, name: str) -> int:
        with self._lock:
            number = _NAMED + len(self.zones)
            self.zones[number] = zoneinfo.ZoneInfo(name)
            return self.setdefault(name, number)


_NAMES = _Numbering()


class LocalTimes(NamedTuple):
    instant: NDArray[np.int64]  # (n,) microseconds since the epoch
    local: NDArray[np.int64]  # (n,) the local clock, in microseconds since 1970-01-01T00:00
    zone: NDArray[np.int64]  # (n,) where it is NO_ZONE or BAD_ZONE, the local clock is taken to be UTC


def localise(
    times: Times, tz: pl.Series, lat: NDArray[np.float64], lon: NDArray[np.float64], settings: Settings
) -> LocalTimes:
    """The zone is the first of: `tz`, a non-zero offset, the setting, the zone at the coordinates (or NaN)."""
    naive = times.offset == NAIVE
    offset = np.where(naive | ~times.valid, 0, times.offset)
    zone = np.where(offset != 0, offset, _NAMES[settings.timezone or ""])
    if tz.null_count() < len(tz):
        names = tz.drop_nulls().unique().to_list()
        given = tz.replace_strict(
            names, list(map(_given_zone, names)), default=NO_ZONE, return_dtype=pl.Int64
        )
        zone = np.where(given.to_numpy() != NO_ZONE, given.to_numpy(), zone)
    located = np.flatnonzero((zone == NO_ZONE) & ~np.isnan(lat))
    if len(located):
        found = tzfpy.get_tz_batch(lon[located], lat[located])
        zone[located] = np.fromiter(map(_NAMES.__getitem__, found), np.int64, len(found))

    wall = naive & (settings.naive_times == "local")
    clock = times.clock - offset * MINUTE_US
    east = np.where(zone < NO_ZONE, zone, 0) * MINUTE_US
    for is_wall in (False, True):
        rows = np.flatnonzero((zone >= _NAMED) & (wall == is_wall))
        if len(rows):
            east[rows] = _offsets(zone[rows], clock[rows], is_wall)
    return LocalTimes(np.where(wall, clock - east, clock), np.where(wall, clock, clock + east), zone)


def _given_zone(text: str) -> int:
    text = text.strip()
    if not text:
        return NO_ZONE
    if _MINUTES.fullmatch(text):
        return int(float(text)) if on_earth(int(float(text))) else BAD_ZONE
    if name := _known_names().get(text.lower()):
        return _NAMES[name]
    minutes = parse_offset(text[:32])
    return BAD_ZONE if minutes is None else minutes


@cache
def _known_names() -> dict[str, str]:
    return {name.lower(): name for name in zoneinfo.available_timezones() - {"localtime"}}


def _offsets(zone: NDArray[np.int64], clock: NDArray[np.int64], is_wall: bool) -> NDArray[np.int64]:
    """Microseconds east. Looked up once for each zone and day, and for each event only if clocks change."""
    key = pl.Series((clock // DAY_US) << 16 | zone)
    keys = key.unique().to_list()
    steady = [_steady_offset(each & 0xFFFF, each >> 16, is_wall) for each in keys]
    found = key.replace_strict(keys, steady, return_dtype=pl.Int64)
    east = found.fill_null(0).to_numpy(writable=True)
    for row in found.is_null().arg_true().to_list():
        east[row] = _offset(int(zone[row]), int(clock[row]) // MINUTE_US, is_wall)
    return east


@lru_cache(maxsize=2**16)
def _steady_offset(zone: int, day: int, is_wall: bool) -> int | None:
    first = _offset(zone, day * 1440, is_wall)
    return first if first == _offset(zone, day * 1440 + 1439, is_wall) else None


@lru_cache(maxsize=2**14)
def _offset(zone: int, minute: int, is_wall: bool) -> int:
    """A wall time that occurs twice is the first; one that clocks skip has the offset from before."""
    moment = _EPOCH + datetime.timedelta(minutes=minute)
    if is_wall:
        east = _NAMES.zones[zone].utcoffset(moment)
    else:
        east = moment.replace(tzinfo=datetime.UTC).astimezone(_NAMES.zones[zone]).utcoffset()
    assert east is not None
    return east // datetime.timedelta(microseconds=1)
