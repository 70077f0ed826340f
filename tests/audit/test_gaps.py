import numpy as np
import pytest

from mobtree_stream.audit.gaps import Gaps, Scores, estimate_gaps
from mobtree_stream.audit.result import Band, Gap
from mobtree_stream.audit.verdict import judge


def test_values_follow_their_definitions():
    rng = np.random.default_rng(0)
    inside, outside = rng.random((2, 3, 90))
    inside[:, :10] = np.nan
    present, absent = rng.integers(2, 9, 90).astype(float), rng.integers(0, 8, 90).astype(float)
    groups = [np.arange(90), np.arange(5, 40)]
    for group, gaps in zip(
        groups, estimate_gaps(Scores(inside, outside, present, absent), rng, groups), strict=True
    ):
        assert gaps.recovery.value == pytest.approx(
            np.nanmean((inside - outside)[:, group], axis=1).max(), abs=1e-4
        )
        rates = [(present[group] >= at).mean() - (absent[group] >= at).mean() for at in range(10)]
        assert gaps.membership.value == pytest.approx(max(rates), abs=1e-4)


def test_intervals_hold_jointly_for_attackers_thresholds_and_groups():
    rng = np.random.default_rng(0)
    groups, misses = [np.arange(120), *np.arange(120).reshape(3, 40)], 0
    for _ in range(150):
        found = estimate_gaps(Scores(*rng.random((2, 4, 120)), *rng.random((2, 120))), rng, groups)
        misses += any(not gap.low <= 0 <= gap.high for gaps in found for gap in gaps)
    assert misses <= 13  # a true rate of 5% exceeds this in 2% of such trials


def test_one_interval_is_as_wide_as_the_textbook_s():
    rng = np.random.default_rng(0)
    inside, nobody = rng.random((1, 2000)), np.full(2000, np.nan)
    [gaps] = estimate_gaps(Scores(inside, 0 * inside, nobody, nobody), rng)
    assert gaps.recovery.high - gaps.recovery.value == pytest.approx(
        1.96 * inside.std() / 2000**0.5, rel=0.12
    )
    assert gaps.membership is None


@pytest.mark.parametrize(
    ("users", "verdict"), [(0, "inconclusive"), (20, "inconclusive"), (50, "no_leak_found")]
)
def test_few_users_never_pass(users, verdict):
    zeros = np.zeros((1, users))
    assert judge(*estimate_gaps(Scores(zeros, zeros, zeros, zeros), np.random.default_rng(0)))[0] == verdict


def test_a_band_can_leak_but_need_not_pass():
    quiet, wide, leaking = Gap(0, -0.01, 0.01), Gap(0.1, -0.2, 0.4), Gap(0.3, 0.051, 0.5)
    assert judge(Gaps(quiet, quiet), [Band("1-9", 30, wide, wide)])[0] == "no_leak_found"
    verdict, reason = judge(Gaps(quiet, quiet), [Band("1-9", 30, quiet, leaking)])
    assert verdict == "leak"
    assert "1-9" in reason
