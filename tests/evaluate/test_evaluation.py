import json
import sys

import msgspec
import pytest

from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.evaluate import evaluate, evaluate_days
from mobtree_stream.settings import Settings
from tests.loading import encode


def test_the_result_has_the_published_form(town):
    result = json.loads(msgspec.json.encode(evaluate(town.visits, Settings(), 40, sightings=town.sightings)))
    assert result.keys() == {"users", "train_days", "test_days", "linkability", "models", "version"}
    assert result["users"] == result["models"]["mean"]["k_min"] == 40
    assert result["train_days"] > 2 * result["test_days"] > 0
    links = result["linkability"]
    assert links["raw"] > links["encoded"] > links["chance"] == 1 / 40
    assert links["raw"] > links["cluster"]
    assert list(result["models"]) == ["adaptive", "fixed", "mean", "kmeans", "dbscan"]
    for metrics in result["models"].values():
        assert metrics.keys() == {"leaves", "k_min", "k_median", "l2_day", "l2_slot", "kl", "rho"}
    assert result["models"]["adaptive"]["l2_day"] < result["models"]["mean"]["l2_day"]


def test_people_who_share_one_cell_are_linked_by_chance_but_only_if_coordinates_show_it(town):
    together = town.sightings.copy()
    together["lat"], together["lon"] = 1.0, 2.0
    shared = evaluate(town.visits, Settings(), 20, sightings=together).linkability
    assert shared.raw == pytest.approx(shared.chance)
    assert evaluate(town.visits, Settings(), 20, sightings=together[:0]).linkability.raw > 0.9


def test_encoded_days_keep_their_encoding_and_have_no_raw_places(town):
    result = evaluate_days(encode(town.visits, Settings(max_rank=2)), Settings(), 30)
    assert (result.users, result.linkability.raw) == (30, None)


def test_visits_read_with_other_slots_are_refused(town):
    with pytest.raises(InputError, match="--slot-minutes"):
        evaluate(town.visits, Settings(slot_minutes=60))


def test_a_missing_library_is_named_with_its_remedy(town, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(MobtreeError, match="pip install scikit-learn"):
        evaluate(town.visits, Settings())
