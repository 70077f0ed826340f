import numpy as np
import pytest

from mobtree_stream.evaluate.metrics import measure
from mobtree_stream.evaluate.models import MODELS, fit_model
from mobtree_stream.settings import Settings
from tests.tree.making import days_of, flat, random_days


@pytest.mark.parametrize("name", ["adaptive", "kmeans", "dbscan"])
def test_plain_routines_are_found_exactly(name):
    days = days_of([[10, 15], [50], [90, 95, 100]] * 40)
    found = measure(fit_model(name, days, Settings()), days)
    assert (found.leaves, found.k_min, found.l2_day) == (3, 40, pytest.approx(0, abs=1e-6))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("size", [1, 2, 400])
def test_no_model_has_more_clusters_than_the_trees(name, size):
    model = fit_model(name, random_days(0, size), Settings(max_leaves=4, depth=2))
    assert 1 <= measure(model, random_days(1, 400)).leaves <= 4


def test_dbscan_treats_an_unknown_day_as_noise():
    model = fit_model("dbscan", days_of([[10], [50]] * 40 + [[70, 75, 80]]), Settings())
    noise = model.weights[model.route(days_of([[200, 205, 210]]))]
    np.testing.assert_allclose(noise, flat(days_of([[70, 75, 80]])))
