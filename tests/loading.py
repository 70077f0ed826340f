"""Whole inputs in memory, for tests and benchmarks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mobtree_stream.arrays import join_records
from mobtree_stream.checkins.files import Reading, Source
from mobtree_stream.checkins.records import SIGHTING, VISIT, Sightings, Visits
from mobtree_stream.checkins.rejects import Rejected
from mobtree_stream.days.days import Days
from mobtree_stream.days.encode import close_dates, whole_dates
from mobtree_stream.days.ranks import RankTables
from mobtree_stream.settings import Settings

NO_CLOCK = 4_102_444_800_000_000  # 2100-01-01


@dataclass(frozen=True)
class Loaded:
    visits: Visits
    sightings: Sightings
    rejects: Rejected


def load(paths: Sequence[Source], settings: Settings, secret: bytes) -> Loaded:
    """Whole files in memory."""
    reading = Reading(paths, settings, secret, NO_CLOCK)
    visits, sightings = [np.empty(0, VISIT)], [np.empty(0, SIGHTING)]
    for _, checked in reading:
        visits.append(checked.visits)
        sightings.append(checked.sightings())
    return Loaded(join_records(visits), join_records(sightings), reading.rejects)


def encode(visits: Visits, settings: Settings) -> Days:
    """The days of a whole history, sorted by date and user."""
    dates = whole_dates(visits)
    return close_dates(RankTables.blank(len(dates.users)), dates, settings)[1]
