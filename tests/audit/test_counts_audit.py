import msgspec
import numpy as np
import pytest

from mobtree_stream.audit.attackers import ATTACKERS
from mobtree_stream.audit.counts_audit import audit_counts
from mobtree_stream.audit.result import Audit
from mobtree_stream.dates import DateRange
from mobtree_stream.settings import Settings
from tests.audit.city import MONDAY, WINDOW, commuters, sightings_of


def test_a_fine_grid_leaks():
    audit = audit_counts(commuters(100), WINDOW, Settings())
    assert (audit.verdict, audit.users, list(audit.attackers)) == ("leak", 100, list(ATTACKERS))
    assert min(audit.recovery_gap.low, audit.membership_gap.low) > 0.2
    assert msgspec.json.decode(msgspec.json.encode(audit), type=Audit) == audit


def test_noise_of_scale_one_still_leaks():
    assert audit_counts(commuters(100), WINDOW, Settings(noise=1)).recovery_gap.low > 0.05


@pytest.mark.parametrize("noise", [0, 300])
def test_one_cell_does_not_leak(noise):
    audit = audit_counts(commuters(300), WINDOW, Settings(resolution=1, noise=noise))
    assert audit.verdict == "no_leak_found"


def test_the_greatest_noise_fits_in_memory():
    assert audit_counts(commuters(20), WINDOW, Settings(noise=1e6, resolution=5)).verdict == "inconclusive"


def test_suppressing_everything_does_not_leak():
    assert audit_counts(commuters(100), WINDOW, Settings(min_count=500)).verdict == "no_leak_found"


@pytest.mark.parametrize("rules", [{}, {"min_count": 5}, {"noise": 20}, {"fill": "carry"}])
def test_twenty_users_never_pass(rules):
    assert audit_counts(commuters(20, seen=0.2), WINDOW, Settings(**rules)).verdict in (
        "leak",
        "inconclusive",
    )


@pytest.mark.parametrize("crowd", [1000, 5500])
def test_an_exposed_few_are_found_in_their_band(crowd):
    few = crowd // 50
    city = np.concatenate(
        [commuters(crowd, degrees=0.005, seen=0.2), commuters(few, degrees=3, first_user=crowd)]
    )
    audit = audit_counts(city, WINDOW, Settings(resolution=7))
    assert audit.membership_gap.high < 0.05
    assert (audit.verdict, audit.bands[0].name, audit.bands[0].users) == ("leak", "1-9", few)
    assert audit.bands[0].recovery_gap.low > 0.2


def test_order_repeats_and_other_dates_do_not_matter():
    sightings = commuters(40, seen=0.2)
    elsewhere, later = sightings[:50].copy(), sightings[:50].copy()
    elsewhere["lat"] += 1
    later["date"] += 9
    sightings = np.concatenate([sightings, elsewhere])
    shuffled = np.random.default_rng(0).permutation(np.concatenate([sightings, sightings[::3], later]))
    settings = Settings(noise=0.5, fill="carry")
    assert audit_counts(shuffled, WINDOW, settings) == audit_counts(sightings, WINDOW, settings)


def test_a_worldwide_window_with_empty_dates():
    rng = np.random.default_rng(0)
    sightings = sightings_of(
        np.arange(200) % 50, rng.integers(48, size=200), *rng.uniform(-1, 1, (2, 200)) * [[90], [180]]
    )
    audit = audit_counts(sightings, DateRange(MONDAY - 3, MONDAY + 3), Settings())
    assert (audit.verdict, audit.users) == ("leak", 50)


def test_one_sighting_is_inconclusive():
    assert audit_counts(sightings_of(1, 20, 48, 11), WINDOW, Settings()).verdict == "inconclusive"


@pytest.mark.parametrize("coordinates", [[], [np.nan], [0.0]])
def test_without_coordinates_nothing_is_assessed(coordinates):
    audit = audit_counts(sightings_of(1, 20, coordinates, coordinates), WINDOW, Settings())
    assert (audit.verdict, audit.failed) == ("not_assessed", False)
    assert "coordinates" in audit.reason
