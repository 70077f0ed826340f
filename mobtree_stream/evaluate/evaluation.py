"""One evaluation: both trees and the baselines on the same split, and the linkability of its users."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import run_starts
from mobtree_stream.cells import cells_at
from mobtree_stream.checkins.records import Sightings, Visits
from mobtree_stream.days.days import Days
from mobtree_stream.evaluate.extras import require
from mobtree_stream.evaluate.linkability import Linkability, Traces, link_rate
from mobtree_stream.evaluate.metrics import Metrics, measure
from mobtree_stream.evaluate.models import MODELS, fit_model
from mobtree_stream.evaluate.protocol import Parts, encode_parts, split_days, split_visits
from mobtree_stream.packing import FORMAT_VERSION
from mobtree_stream.settings import Settings


class Evaluation(msgspec.Struct, frozen=True):
    users: int
    train_days: int
    test_days: int
    linkability: Linkability
    models: dict[str, Metrics]  # by the names in MODELS, on the test days
    version: int = FORMAT_VERSION


def evaluate(
    visits: Visits, settings: Settings, users: int | None = None, *, sightings: Sightings | None = None
) -> Evaluation:
    """Run the paper's protocol on all eligible users, or on a seeded sample of `users` of them.

    Pass the visits' `sightings`: raw places are then H3 cells at `place_resolution`. Visits alone never show
    that two users share a place, so without coordinates the raw linkability is an upper bound.
    """
    require("sklearn")
    train, test = split_visits(visits, settings, users)
    places = Traces(train["user"], train["place"]), Traces(test["user"], test["place"])
    if sightings is not None:
        places = _cells(sightings, test, settings.place_resolution) or places
    return _evaluate(encode_parts(train, test, settings), settings, link_rate(*places, settings.seed))


def evaluate_days(days: Days, settings: Settings, users: int | None = None) -> Evaluation:
    """The same for days that are already encoded. They keep their ranks, slots and L, and have no places."""
    require("sklearn")
    settings = settings.for_days(days.slots, days.max_rank)
    return _evaluate(split_days(days, settings, users), settings, None)


def _evaluate(parts: Parts, settings: Settings, raw: float | None) -> Evaluation:
    models = {name: fit_model(name, parts.train, settings) for name in MODELS}
    both, users = (parts.train, parts.test), len(np.unique(parts.train.user))
    encoded = [Traces(days.user[days.row], days.column, days.share) for days in both]
    clusters = [Traces(days.user, models["adaptive"].route(days)) for days in both]
    return Evaluation(
        users=users,
        train_days=len(parts.train),
        test_days=len(parts.test),
        linkability=Linkability(
            raw=raw,
            encoded=link_rate(encoded[0], encoded[1], settings.seed),
            cluster=link_rate(clusters[0], clusters[1], settings.seed),
            chance=1 / users,
        ),
        models={name: measure(model, parts.test) for name, model in models.items()},
    )


def _cells(sightings: Sightings, test: Visits, resolution: int) -> tuple[Traces, Traces] | None:
    """The evaluated users' cells before their first test visit, and from it on. None if a part has none."""
    first = test[run_starts(test["user"])[:-1]]
    seen = sightings[np.isin(sightings["user"], first["user"])]
    seen = seen[np.lexsort((seen["lon"], seen["lat"], seen["instant"], seen["user"]))]
    seen = seen[run_starts(seen["user"], seen["instant"], seen["lat"], seen["lon"])[:-1]]
    early: NDArray[np.bool_] = seen["instant"] < first["instant"][first["user"].searchsorted(seen["user"])]
    if early.all() or not early.any():
        return None
    cell = cells_at(seen["lat"], seen["lon"], resolution)
    return Traces(seen["user"][early], cell[early]), Traces(seen["user"][~early], cell[~early])
