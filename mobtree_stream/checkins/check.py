"""Checks events, and turns the good ones into visits."""

import datetime
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.cells import cells_at
from mobtree_stream.checkins.events import UNUSABLE, Events
from mobtree_stream.checkins.limits import EARLIEST_YEAR, MAX_ID_BYTES
from mobtree_stream.checkins.pseudonyms import Pseudonyms
from mobtree_stream.checkins.records import SIGHTING, VISIT, Sightings, Visits
from mobtree_stream.checkins.rejects import Reason, Rejected, rejected
from mobtree_stream.checkins.times import parse_times
from mobtree_stream.checkins.zones import BAD_ZONE, NO_ZONE, localise
from mobtree_stream.dates import DAY_US, MINUTE_US, to_number
from mobtree_stream.settings import Settings

_EARLIEST_US = to_number(datetime.date(EARLIEST_YEAR, 1, 1)) * DAY_US
_Mask = NDArray[np.bool_]
_Degrees = NDArray[np.float64]


@dataclass(frozen=True)
class Checked:
    """n events, of which m were accepted."""

    visits: Visits  # (m,)
    rejects: Rejected  # (n - m,)
    accepted: _Mask  # (n,)
    instant: NDArray[np.int64]  # (n,) microseconds; for a rejected event, as near as can be told
    local: NDArray[np.int64]  # (n,) the local clock at that instant
    lat: _Degrees  # (n,) NaN where unknown
    lon: _Degrees  # (n,)

    def sightings(self, wanted: _Mask | bool = True) -> Sightings:
        """Those of the `wanted` visits that have coordinates."""
        rows = np.empty(len(self.visits), SIGHTING)
        for name in ("user", "instant", "date", "slot"):
            rows[name] = self.visits[name]
        rows["lat"], rows["lon"] = self.lat[self.accepted], self.lon[self.accepted]
        return rows.compress(wanted & ~np.isnan(rows["lat"]))


def check(
    events: Events,
    source: int,
    arrival_us: int | NDArray[np.int64],
    settings: Settings,
    pseudonyms: Pseudonyms,
) -> Checked:
    """Check events from one file or partition. `arrival_us` is when each of them, or all, arrived."""
    table = events.table
    no_user, bad_user = _faults_of_id(table["user"])
    no_place, bad_place = _faults_of_id(table["place"])
    lat, lon, swapped, bad_coordinates = _coordinates(table["lat"], table["lon"])
    times = events.times or parse_times(table["time"])
    instant, local, zone = localise(times, table["tz"], lat, lon, settings)
    faults = {
        Reason.no_user: no_user,
        Reason.bad_user: bad_user,
        Reason.no_time: ~times.valid if times.valid.all() else _blank(table["time"]),
        Reason.bad_time: ~times.valid,
        Reason.swapped_coordinates: swapped,
        Reason.bad_coordinates: bad_coordinates,
        Reason.bad_place: bad_place,
        Reason.no_place: no_place & np.isnan(lat),
        Reason.bad_zone: zone == BAD_ZONE,
        Reason.no_zone: zone == NO_ZONE,
        Reason.too_old: instant < _EARLIEST_US,
        Reason.future: instant > arrival_us + int(settings.future_minutes * MINUTE_US),
    }
    reason = events.fault.copy()
    for code, found in faults.items():
        if found.any():
            reason[found & (reason == 0)] = code
    accepted = reason == 0

    user, place = table["user"], table["place"]
    if (unnamed := np.flatnonzero(accepted & no_place)).size:
        place = place.clone().scatter(unnamed, _cells(lat[unnamed], lon[unnamed], settings.place_resolution))
    kept: Any = slice(None)
    if not accepted.all():
        kept, user, place = accepted, user.filter(accepted), place.filter(accepted)

    visits = np.empty(len(user), VISIT)
    visits["user"], visits["place"] = pseudonyms.of_visits(user, place)
    visits["instant"], visits["position"], visits["source"] = instant[kept], events.position[kept], source
    minute = local[kept] // MINUTE_US
    visits["date"] = date = minute // 1440
    visits["slot"] = (minute - date * 1440) // settings.slot_minutes
    rejects = rejected(events.position[~accepted], source, reason[~accepted])
    return Checked(visits, rejects, accepted, instant, local, lat, lon)


def _blank(values: pl.Series) -> _Mask:
    return ((values == "").fill_null(True) if values.dtype == pl.String else values.is_null()).to_numpy()


def _faults_of_id(ids: pl.Series) -> tuple[_Mask, _Mask]:
    """Which ids are missing, and which unusable. Broken UTF-8 would make two ids look the same."""
    length = ids.str.len_bytes().fill_null(0).to_numpy()
    unusable = length > MAX_ID_BYTES
    if not ids.str.join("").item().isascii():
        unusable |= ids.str.contains(UNUSABLE, literal=True).fill_null(False).to_numpy()
    return length == 0, unusable


def _coordinates(lat_given: pl.Series, lon_given: pl.Series) -> tuple[_Degrees, _Degrees, _Mask, _Mask]:
    """Latitude and longitude, NaN unless both are usable; which look swapped; and which are bad."""
    lat, lon = (given.cast(pl.Float64, strict=False).to_numpy() for given in (lat_given, lon_given))
    valid = (np.abs(lat) <= 90) & (np.abs(lon) <= 180)
    swapped = ~valid & (np.abs(lat) <= 180) & (np.abs(lon) <= 90)
    known = valid & ((lat != 0) | (lon != 0))
    absent = _blank(lat_given) & _blank(lon_given)
    return np.where(known, lat, np.nan), np.where(known, lon, np.nan), swapped, ~valid & ~absent


def _cells(lat: _Degrees, lon: _Degrees, resolution: int) -> pl.Series:
    """Each H3 cell as an id that no sender can give."""
    return UNUSABLE + pl.Series(cells_at(lat, lon, resolution)).cast(pl.String)
