"""Small populations for the audit's tests."""

import datetime

import numpy as np

from mobtree_stream.audit.counts import Counts, count, rules_of
from mobtree_stream.audit.grid import Grid, to_xyz
from mobtree_stream.audit.paths import trace
from mobtree_stream.checkins.records import SIGHTING
from mobtree_stream.dates import DAY_US, DateRange, to_number
from mobtree_stream.settings import Settings

MONDAY = to_number(datetime.date(2024, 3, 4))
WINDOW = DateRange(MONDAY, MONDAY + 2)


def sightings_of(user, slot, lat, lon):
    """`slot` counts half hours from the start of WINDOW."""
    user, slot, lat, lon = (part.ravel() for part in np.broadcast_arrays(user, slot, lat, lon))
    sightings = np.zeros(len(user), SIGHTING)
    sightings["user"], sightings["lat"], sightings["lon"] = user, lat, lon
    sightings["date"], sightings["slot"] = MONDAY + slot // 48, slot % 48
    sightings["instant"] = MONDAY * DAY_US + slot * (DAY_US // 48)
    return sightings


def commuters(users, *, degrees=0.3, seen=1.0, seed=0, first_user=0):
    """People who live and work in a square of `degrees`, each seen in a share `seen` of WINDOW's slots."""
    rng = np.random.default_rng(seed)
    home, work = rng.uniform(0, degrees, (2, 2, users, 1))
    slot = np.arange(48 * len(WINDOW))
    leaves, returns = rng.integers(13, 22, (users, 1)), rng.integers(30, 42, (users, 1))
    lat, lon = np.where((slot % 48 >= leaves) & (slot % 48 < returns), work, home)
    sightings = sightings_of(first_user + np.arange(users)[:, None], slot, 48.1 + lat, 11.5 + lon)
    return sightings[rng.random(len(sightings)) < seen]


def traced(sightings, **settings):
    paths = trace(sightings, WINDOW, 30, rules_of(Settings(**settings)))
    return paths, count(paths)


def equator(longitudes, day_slots=48, dates=1):
    """A grid of made-up cells."""
    xyz = to_xyz(np.zeros(len(longitudes)), np.array(longitudes, float))
    return Grid(np.arange(len(longitudes), dtype=np.uint64), xyz, day_slots, dates)


def counts_of(grid, heads):
    """From a (slots, cells) matrix."""
    heads = np.asarray(heads, np.int64).ravel()
    return Counts(grid, np.flatnonzero(heads), heads[heads > 0])
