import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings

from mobtree_stream.audit.release_audit import ReleaseAuditor
from mobtree_stream.audit.release_audit_linking import Patterns
from mobtree_stream.release.candidate import Candidate
from mobtree_stream.release.floor import NO_FLOOR
from tests.release.made_up import WEEK, crowd, days_of, random_days, sparse_week, tree_of

A = (0, 0)


class Plain:
    """Publishes the plain sums of the clusters that it is given."""

    def __init__(self, days, cluster):
        self.days, self.cluster = days, cluster

    def publish(self, included=None):
        dense = self.days.to_dense() * (1 if included is None else included[:, None, None])
        return np.stack([dense[self.cluster == c].sum(axis=0) for c in range(self.cluster.max() + 1)])

    def shown_without_owner(self, probed):
        cells = list(zip(self.cluster[self.days.row], self.days.column, strict=True))
        holders = Counter(cell for cell, _ in set(zip(cells, self.days.user[self.days.row], strict=True)))
        return np.array([holders[cell] > 1 for cell in cells])


class Strangers:
    """Publishes other people's days, whoever is included."""

    def __init__(self, days, others):
        self.days, self.cluster = days, np.zeros(len(days), np.int64)
        self.sums = others.to_dense().sum(axis=0)[None]

    def publish(self, included=None):
        return self.sums

    def shown_without_owner(self, probed):
        return self.sums[0, :, :-1].ravel()[self.days.column] > 0


def loners(count, first_user=0):
    """Users whose one day is like no other."""
    return [(first_user + user, 0, {(1 + user % 15, 0): 1, (16 + user // 15, 1): 1}) for user in range(count)]


def test_a_cluster_for_each_day_gives_everything_away():
    days = days_of(loners(120), slots=48)
    audit = ReleaseAuditor(days, WEEK, 0).audit(Plain(days, np.arange(120)))
    assert (audit.verdict, audit.recovery_gap.value, audit.membership_gap.value) == ("leak", 1, 1)
    assert [score.accuracy for score in audit.attackers.values()] == [1, 1]


def test_a_few_exposed_users_are_not_lost_in_a_large_crowd():
    days = days_of(crowd(range(5000), A) + loners(12, first_user=5000), slots=48)
    cluster = np.maximum(np.arange(5012) - 4999, 0)
    audit = ReleaseAuditor(days, WEEK, 0).audit(Plain(days, cluster))
    assert (audit.verdict, audit.recovery_gap.value, audit.users) == ("leak", 1, 5012)
    assert "users who have a rare day" in audit.reason


def test_a_crowd_without_a_rare_day_passes():
    days = days_of(crowd(range(200), A))
    audit = ReleaseAuditor(days, WEEK, 0).audit(Plain(days, np.zeros(200, np.int64)))
    assert (audit.verdict, audit.recovery_gap.value) == ("no_leak_found", 0)


def test_other_peoples_days_recover_some_days_but_give_no_gap():
    days = sparse_week(300)
    audit = ReleaseAuditor(days, WEEK, 0).audit(Strangers(days, sparse_week(300, seed=1)))
    assert audit.attackers["spread"].accuracy > 0
    assert (audit.verdict, audit.recovery_gap.value, audit.membership_gap.value) == ("no_leak_found", 0, 0)


def test_an_unfloored_candidate_leaks_just_as_the_plain_sums_do():
    days = sparse_week(300)
    tree = tree_of([[(17, 0), (18, 0)], [[(19, 0), (37, 0)], [(38, 0), (39, 0)]]], 48, 4)
    candidate, auditor = Candidate.of_leaves(tree, days, NO_FLOOR), ReleaseAuditor(days, WEEK, 0)
    assert auditor.audit(candidate) == auditor.audit(Plain(days, candidate.cluster))
    assert auditor.audit(candidate).verdict == "leak"


@pytest.mark.parametrize(("k", "stops"), [(NO_FLOOR, True), (20, False)])
def test_stopping_early_never_changes_what_passes(k, stops):
    days = sparse_week(600)
    candidate = Candidate.of_leaves(tree_of([(18, 0), (38, 0)], 48, 4), days, k)
    auditor = ReleaseAuditor(days, WEEK, 0)
    early, whole = auditor.audit(candidate, stop_early=True), auditor.audit(candidate)
    assert (early.recovery_gap is None) == (early != whole) == stops
    assert (early.verdict == "no_leak_found") == (whole.verdict == "no_leak_found") != stops


@settings(derandomize=True, deadline=None, max_examples=30)
@given(random_days())
def test_days_have_one_pattern_just_if_their_main_ranks_agree(days):
    main = [tuple(day) for day in days.to_dense().argmax(axis=2)]
    patterns = Patterns(days).of_days.tolist()
    assert len(set(main)) == len(set(patterns)) == len(set(zip(main, patterns, strict=True)))


def recovered_by_each(rows):
    days = days_of(rows)
    patterns = Patterns(days)
    tracks = patterns.linked_from(days.to_dense().sum(axis=0)[None])
    return [sorted(found) == sorted(patterns.of_days) for found in tracks]


def test_dwell_sends_the_latest_arrival_back_first():
    stays = crowd([0], (0, 0), (1, 0), (2, 0), (3, 0)) + crowd([1], (0, 1), (1, 0), (2, 2), (3, 2))
    assert recovered_by_each(stays) == [True, True]


def test_spread_gives_single_checkins_a_track_each():
    assert recovered_by_each([(slot, 0, {(slot, 0): 1}) for slot in range(4)]) == [False, True]


def test_the_audit_knows_nothing_of_releases():
    code = "import sys, mobtree_stream.audit.release_audit; print('mobtree_stream.release' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
