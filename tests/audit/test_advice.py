import msgspec
import pytest

from mobtree_stream.audit.advice import advise
from mobtree_stream.audit.counts import rules_of
from mobtree_stream.audit.counts_audit import audit_counts
from mobtree_stream.audit.damage import Damage
from mobtree_stream.settings import Settings
from tests.audit.city import WINDOW, commuters, sightings_of, traced


def test_advised_rules_pass_under_another_seed():
    city = commuters(300, seen=0.2)
    assert audit_counts(city, WINDOW, Settings(resolution=7)).verdict == "leak"
    advice = advise(city, WINDOW, Settings(resolution=7))
    assert 0 < advice[0].error <= advice[1].error < 0.6
    for item in advice:
        settings = Settings(seed=9, **msgspec.structs.asdict(item.rules))
        slots = city.copy()
        slots["slot"] //= settings.slot_minutes // 30
        assert audit_counts(slots, WINDOW, settings).verdict == "no_leak_found"


def test_slots_can_be_kept():
    city = commuters(300, seen=0.2)
    lengths = [
        {item.rules.slot_minutes for item in advise(city, WINDOW, Settings(resolution=7), keep_slots=keep)}
        for keep in (True, False)
    ]
    assert lengths[0] == {30} != lengths[1]


def test_rules_that_pass_already_cost_nothing():
    advice = advise(commuters(200, seen=0.3), WINDOW, Settings(resolution=1))[0]
    assert (advice.rules, advice.error) == (rules_of(Settings(resolution=1)), 0)


@pytest.mark.parametrize("users", [0, 10])
def test_too_few_users_get_no_advice(users):
    assert advise(commuters(users), WINDOW, Settings()) == []


def test_damage_by_hand():
    sightings = sightings_of([1, 2, 1], [0, 0, 1], 48.1, 11.5)
    (_, exact), rules = traced(sightings, resolution=1), rules_of(Settings(resolution=1))
    damage = Damage(exact, rules)
    assert damage.of(exact, 3, rules) == 0
    assert damage.of(exact.suppressed(2), 3, rules) == pytest.approx(1 / 5)
    assert damage.of(exact.suppressed(3), 3, rules) == 1
    hourly = traced(sightings, resolution=1, slot_minutes=60)[1]
    assert damage.of(hourly, 2, rules_of(Settings(resolution=1, slot_minutes=60))) == pytest.approx(
        1 / 6, abs=1e-4
    )
    coarse = traced(sightings, resolution=0)[1]
    assert damage.of(coarse, 3, rules_of(Settings(resolution=0))) == pytest.approx(3 / 7, abs=1e-4)
