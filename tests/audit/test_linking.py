import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mobtree_stream.audit.grid import to_xyz
from mobtree_stream.audit.linking import ABSENT, link_day, link_step, step_cost
from tests.audit.city import counts_of, equator

seeded = settings(derandomize=True, deadline=None, max_examples=150)


def step(last, before, seats, xyz, whole=4096):
    return link_step(
        last, before, np.full(len(xyz), ABSENT), *np.unique(seats, return_counts=True), xyz, whole
    )


def random_step(seed, cells, tracks, seats):
    rng = np.random.default_rng(seed)
    xyz = to_xyz(rng.uniform(48, 48.2, cells), rng.uniform(11, 11.2, cells))
    return xyz, *rng.integers(cells, size=(2, tracks)), rng.integers(cells, size=seats)


@seeded
@given(st.integers(0, 2**32), st.integers(1, 12), st.integers(1, 30), st.integers(1, 30), st.booleans())
def test_a_step_costs_what_the_dense_assignment_costs(seed, cells, tracks, seats, velocity):
    xyz, last, before, seats = random_step(seed, cells, tracks, seats)
    before = np.where(np.arange(tracks) % 2 & velocity, before, last)
    now = step(last, before, seats, xyz)
    cost = step_cost(last, before, np.full(cells, ABSENT), np.arange(cells), xyz)
    if not velocity:
        np.testing.assert_allclose(cost, cdist(xyz[last], xyz), atol=1e-9)
    placed = now != ABSENT
    assert placed.sum() == min(tracks, len(seats))
    assert (np.bincount(now[placed], minlength=cells) <= np.bincount(seats, minlength=cells)).all()
    best = cost[:, seats][linear_sum_assignment(cost[:, seats])].sum()
    assert cost[placed, now[placed]].sum() == pytest.approx(best, abs=1e-6)


@seeded
@given(st.integers(0, 2**32), st.integers(2, 8))
def test_a_step_in_blocks_still_fills_every_seat(seed, whole):
    xyz, last, before, seats = random_step(seed, 60, 80, 70)
    now = step(last, before, seats, xyz, whole)
    assert sorted(now[now != ABSENT]) == sorted(seats)


def test_velocity_carries_over_the_date_line():
    grid = equator([179.97, 179.99, -179.99])
    cost = step_cost(np.array([1]), np.array([0]), np.full(3, ABSENT), np.arange(3), grid.xyz)
    assert cost[0] == pytest.approx([4.45, 2.22, 0], abs=0.01)


def test_the_usual_successor_is_a_second_expectation():
    grid = equator([0, 0.01, 0.02, 0.5])
    cost = step_cost(
        np.array([1]), np.array([0]), np.array([ABSENT, 3, ABSENT, ABSENT]), np.arange(4), grid.xyz
    )
    assert cost[0] == pytest.approx([2.22, 1.11, 0, 0], abs=0.01)


def day_of(heads, tracks, velocity_from=99):
    counts = counts_of(equator(np.arange(len(heads[0])) / 100, day_slots=len(heads)), heads)
    no_successor = np.full(counts.grid.cells, ABSENT)
    return link_day(
        *counts.by_slot(), counts.heads, counts.grid.xyz, tracks, velocity_from, no_successor, 4096
    ).tolist()


def test_the_latest_arrival_leaves_first():
    assert day_of([[1, 1, 0], [0, 2, 0], [0, 1, 1]], tracks=2) == [[0, 1, 2], [1, 1, 1]]


def test_a_track_resumes_where_it_was_last_seen():
    assert day_of([[1, 0, 1], [0, 0, 0], [0, 0, 1]], tracks=2) == [[0, ABSENT, ABSENT], [2, ABSENT, 2]]


def test_tracks_with_velocity_pass_each_other():
    heads = [[1, 0, 0, 0, 0, 1], [0, 1, 0, 0, 1, 0], [0, 0, 1, 1, 0, 0], [0, 0, 1, 1, 0, 0]]
    assert day_of(heads, tracks=2, velocity_from=2) == [[0, 1, 2, 3], [5, 4, 3, 2]]
    assert day_of(heads, tracks=2) == [[0, 1, 2, 2], [5, 4, 3, 3]]
