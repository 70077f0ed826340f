import numpy as np
import pytest
from scipy.stats import entropy

from mobtree_stream.audit.joining import information_gain, join


def test_information_gain_follows_its_definition():
    rng = np.random.default_rng(0)
    olds, news = rng.integers(-1, 6, (5, 20), np.int32), rng.integers(-1, 9, (7, 8), np.int32)

    def shares(track):
        return np.bincount(track[track >= 0], minlength=9) / (track >= 0).sum()

    expected = [
        [entropy(a + b) - (entropy(a) + entropy(b)) / 2 for b in map(shares, news)] for a in map(shares, olds)
    ]
    np.testing.assert_allclose(information_gain(olds, news, 9), expected, atol=1e-12)


@pytest.mark.parametrize(("tracks", "least_right"), [(50, 1.0), (3000, 0.97)])
def test_a_shuffled_day_is_joined_back(tracks, least_right):
    rng = np.random.default_rng(0)
    past = np.column_stack([rng.integers(500, size=tracks), 500 + np.arange(tracks)]).astype(np.int32)
    day = rng.permutation(past)
    chosen = join([past], day, 500 + tracks)
    assert sorted(chosen) == list(range(tracks))
    assert (day[chosen] == past).all(axis=1).mean() >= least_right


def test_the_best_of_several_days_counts():
    earlier, yesterday = np.array([[[0], [1]], [[2], [3]]], np.int32)
    assert join([earlier, yesterday], np.array([[1], [0]], np.int32), 4).tolist() == [1, 0]
