from collections import Counter

import h3
import numpy as np
import pytest

from mobtree_stream.audit.counts import count, publish, rules_of
from mobtree_stream.settings import Settings
from tests.audit.city import MONDAY, commuters, sightings_of, traced


@pytest.mark.parametrize("fill", ["none", "carry"])
@pytest.mark.parametrize("slot_minutes", [30, 120])
def test_counts_equal_a_plain_count(fill, slot_minutes):
    sightings = commuters(15, seen=0.3)
    day_slots, places = 1440 // slot_minutes, {}
    for s in sorted(sightings, key=lambda s: s["instant"]):
        slot = (s["date"] - MONDAY) * day_slots + s["slot"] * 30 // slot_minutes
        for filled in range(slot, 3 * day_slots if fill == "carry" else slot + 1):
            places[s["user"], filled] = h3.str_to_int(h3.latlng_to_cell(s["lat"], s["lon"], 6))
    _, counts = traced(sightings, resolution=6, fill=fill, slot_minutes=slot_minutes)
    slot, cell = np.divmod(counts.points, counts.grid.cells)
    found = dict(zip(zip(slot, counts.grid.ids[cell], strict=True), counts.heads, strict=True))
    assert found == Counter((slot, cell) for (_, slot), cell in places.items())


def test_home_is_the_night_cell():
    paths, _ = traced(sightings_of(1, [2, 20, 21, 22], [48, 49, 49, 49], 11))
    assert paths.grid.ids[paths.home[0]] == h3.str_to_int(h3.latlng_to_cell(48, 11, 8))


def test_leaving_users_out_equals_publishing_without_them():
    paths, exact = traced(commuters(60), resolution=5)
    rules, rng = rules_of(Settings(min_count=4, noise=2)), np.random.default_rng
    found = publish(exact, rules, rng(1)).without(paths.take(np.arange(20)), 4)
    expected = publish(count(paths.take(np.arange(20, 60))), rules, rng(1))
    assert (found.points.tolist(), found.heads.tolist()) == (
        expected.points.tolist(),
        expected.heads.tolist(),
    )


def test_noise_reaches_empty_points():
    _, exact = traced(commuters(30))
    noisy = publish(exact, rules_of(Settings(noise=1)), np.random.default_rng(0))
    empty = np.setdiff1d(np.arange(exact.grid.slots * exact.grid.cells), exact.points)
    assert (noisy.at(empty) > 0).mean() == pytest.approx(np.exp(-0.5) / 2, abs=0.02)
