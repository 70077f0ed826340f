import numpy as np
import pytest

from mobtree_stream.evaluate.linkability import Traces, link_rate


@pytest.mark.parametrize("seed", range(3))
def test_the_rate_equals_a_dense_reference(seed):
    random = np.random.default_rng(seed)
    habits = random.random((25, 12)) ** 6
    train, test = (random.poisson(4 * habits) * random.uniform(1, 2, habits.shape) for _ in range(2))
    idf = np.log(26 / (1 + (train > 0).sum(axis=0))) + 1
    known, probes = (np.sqrt(counts) * idf for counts in (train, test))
    similarity = probes @ (known / np.maximum(np.linalg.norm(known, axis=1, keepdims=True), 1e-9)).T
    top = np.isclose(similarity, similarity.max(axis=1, keepdims=True))
    traces = (Traces(*np.nonzero(counts), counts[counts > 0]) for counts in (train, test))
    assert link_rate(*traces, seed) == pytest.approx((top.diagonal() / top.sum(axis=1)).mean())


def test_own_places_link_everyone_and_one_shared_place_links_by_chance():
    users = np.arange(20, dtype=np.uint64)
    own, shared = Traces(users, users), Traces(users, users * 0)
    assert link_rate(own, own, 0) == 1
    assert link_rate(shared, shared, 0) == pytest.approx(1 / 20)
    assert link_rate(own, Traces(users, np.roll(users, 1)), 0) == 0
