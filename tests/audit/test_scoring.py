import numpy as np
import pytest

from mobtree_stream.audit.paths import Paths
from mobtree_stream.audit.scoring import best_tracks, measure
from tests.audit.city import equator


def paths_of(cells):
    """From a (users, slots) matrix with -1 for absent; cells are 1.112 km apart."""
    user, slot = np.nonzero(cells >= 0)
    starts = np.searchsorted(user, np.arange(len(cells) + 1))
    return Paths(
        equator(np.arange(4) / 100, cells.shape[1]), starts, slot * 4 + cells[user, slot], cells[:, 0]
    )


def test_the_best_track_is_found_and_absent_never_matches_absent():
    rng = np.random.default_rng(0)
    truth, tracks = rng.integers(-1, 4, (150, 12)), rng.integers(-1, 4, (9, 12), np.int32)
    hits = ((truth[:, None] == tracks) & (tracks >= 0)).sum(axis=2)
    share, best = best_tracks(paths_of(truth), tracks)
    assert share == pytest.approx(hits.max(axis=1) / (truth >= 0).sum(axis=1))
    assert (best == hits.argmax(axis=1)).all()


def test_accuracy_pairs_one_to_one():
    users, tracks = (
        paths_of(np.array([[0, 0, 0, 0], [0, 0, 0, 1]])),
        np.array([[0] * 4, [2, 2, -1, 1]], np.int32),
    )
    score = measure(users, tracks, best_tracks(users, tracks)[1])
    assert score.accuracy == 5 / 8
    assert score.error_km == pytest.approx(2 * 2.224 / 7, abs=0.001)
