import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mobtree_stream.audit.attackers import ATTACKERS, applies
from mobtree_stream.audit.belief import stays_of
from mobtree_stream.audit.counts import publish, rules_of
from mobtree_stream.audit.scoring import best_tracks, measure
from mobtree_stream.settings import Settings
from tests.audit.city import commuters, counts_of, equator, traced

seeded = settings(derandomize=True, deadline=None, max_examples=40)
any_counts = st.tuples(st.integers(0, 2**32), st.sampled_from([1, 2, 8]), st.sampled_from([0, 0.05, 0.5, 3]))


def random_counts(seed, day_slots, mean):
    """Totals that change from slot to slot, empty slots and an empty date, on both sides of the date line."""
    rng = np.random.default_rng(seed)
    heads = rng.poisson(mean, (4, day_slots, 5))
    heads[rng.integers(4)] = 0
    return counts_of(equator([179.9, 179.99, -179.99, -179.9, 0], day_slots, 4), heads), heads.reshape(-1, 5)


def accuracy(name, paths, counts):
    tracks = ATTACKERS[name](counts, np.random.default_rng(0))
    return measure(paths, tracks, best_tracks(paths, tracks)[1]).accuracy


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ATTACKERS)
@seeded
@given(any_counts)
def test_any_counts_give_tracks(name, shape):
    counts, heads = random_counts(*shape)
    tracks = ATTACKERS[name](counts, np.random.default_rng(0))
    assert tracks.shape[1] == len(heads)
    assert ((tracks >= -1) & (tracks < 5)).all()
    if name in ("random", "xu", "dsilva", "dwell"):
        assert ((tracks.T[:, :, None] == np.arange(5)).sum(axis=1) == heads).all()


@seeded
@given(any_counts)
def test_stays_add_up_to_the_counts_and_are_as_long_as_can_be(shape):
    counts, heads = random_counts(*shape)
    stays, total = stays_of(counts), np.zeros_like(heads)
    for cell, first, end in zip(*stays, strict=True):
        total[first:end, cell] += 1
    assert (total == heads).all()
    assert len(stays.cell) == np.maximum(np.diff(heads, axis=0, prepend=0), 0).sum()


def test_attackers_rank_as_expected_on_commuters():
    paths, counts = traced(commuters(80))
    found = {name: accuracy(name, paths, counts) for name in ATTACKERS}
    assert found["belief"] > found["frozen"] > 0.5 > 0.1 > found["random"]
    assert min(found["xu"], found["dsilva"], found["dwell"]) > 0.3


def test_averaging_sees_through_noise():
    paths, exact = traced(commuters(80))
    noisy = publish(exact, rules_of(Settings(noise=1)), np.random.default_rng(0))
    assert accuracy("averaged", paths, noisy) > 1.5 * accuracy("dwell", paths, noisy)


def test_averaging_does_not_take_a_full_grid_for_noise():
    paths, counts = traced(commuters(30))
    assert accuracy("averaged", paths, counts) == pytest.approx(accuracy("dwell", paths, counts), abs=0.05)


def test_belief_needs_heads_that_stay():
    assert applies("belief", traced(commuters(20))[1])
    assert not applies("belief", traced(commuters(20, seen=0.1))[1])
