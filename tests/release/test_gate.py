from dataclasses import replace

import msgspec
import numpy as np
import pytest

from mobtree_stream.audit.release_audit import ReleaseAuditor
from mobtree_stream.days.days import Days
from mobtree_stream.packing import pack, unpack
from mobtree_stream.release.candidate import Candidate
from mobtree_stream.release.gate import LEAST_KEPT, coarsenings, release_period
from mobtree_stream.settings import Settings
from mobtree_stream.tree import FrozenTree, new_tree
from tests.floor_check import check_floor
from tests.release.made_up import WEEK, crowd, days_of, sparse_week, tree_of

A, B = (0, 0), (1, 0)


def learned(days, settings):
    tree = new_tree(settings)
    for _, of_date in days.by_date():
        tree.learn(of_date)
    return tree.freeze()


@pytest.mark.parametrize("kind", ["adaptive", "fixed"])
def test_a_release_has_passed_its_audit_and_keeps_the_floor(kind):
    settings, days = Settings(tree=kind), sparse_week(1500)
    tree = learned(days, settings)
    release, audit = release_period(tree, days, WEEK, settings, None)
    assert (release.audit, audit.verdict, audit.users) == (audit, "no_leak_found", 1500)
    assert release.k >= 10
    assert release.kept >= LEAST_KEPT
    assert len(release.clusters) > 1
    check_floor(release, tree, days)


def test_a_release_depends_on_its_arguments_alone():
    days = sparse_week(600)
    tree = learned(days, Settings())
    stored = pack(tree), pack(days)
    first = release_period(tree, days, WEEK, Settings(), None)
    again = release_period(unpack(stored[0], FrozenTree), unpack(stored[1], Days), WEEK, Settings(), None)
    assert first[0] is not None
    assert msgspec.json.encode(first) == msgspec.json.encode(again)
    assert (pack(tree), pack(days)) == stored


def groups_of_ten(groups, first_user=0):
    """Each group has a cell to itself, which vanishes if any of its users is left out."""
    return [(first_user + user, 0, {divmod(user // 10 + 3, 3): 1}) for user in range(groups * 10)]


def test_a_candidate_that_leaks_is_coarsened_until_it_passes():
    days = days_of(crowd(range(200), A) + groups_of_ten(20, first_user=200), slots=12)
    tree = tree_of(A, slots=12)
    assert ReleaseAuditor(days, WEEK, 0).audit(Candidate.of_leaves(tree, days, 10)).verdict == "leak"
    release, _ = release_period(tree, days, WEEK, Settings(), None)
    assert (release.k, release.kept) == (11, 0.5)
    check_floor(release, tree, days)


def test_a_period_in_which_every_useful_candidate_leaks_is_withheld():
    days = days_of(groups_of_ten(20), slots=12)
    release, audit = release_period(tree_of(A, slots=12), days, WEEK, Settings(), None)
    assert (release, audit.verdict) == (None, "leak")
    assert audit.reason.startswith("Withheld: no candidate that keeps 25%")
    assert "membership_gap" in audit.reason


def test_too_few_users_to_tell_is_not_a_pass():
    release, audit = release_period(tree_of(A), days_of(crowd(range(20), A)), WEEK, Settings(), None)
    assert (release, audit.verdict) == (None, "inconclusive")


@pytest.mark.parametrize("users", [0, 9])
def test_fewer_than_k_users_give_no_release_and_the_reason(users):
    release, audit = release_period(tree_of(A), days_of(crowd(range(users), A)), WEEK, Settings(), None)
    assert (release, audit.verdict, audit.users) == (None, "not_assessed", users)
    assert f"has {users} warm users, and a release needs at least k = 10" in audit.reason


def test_a_release_that_would_keep_too_little_is_withheld():
    rows = crowd(range(24), A) + [(24 + user, 0, {divmod(user // 4 + 3, 3): 1}) for user in range(76)]
    release, audit = release_period(tree_of(A, slots=12), days_of(rows, slots=12), WEEK, Settings(), None)
    assert (release, audit.verdict) == (None, "not_assessed")
    assert "under 25% of the observed slots" in audit.reason


def test_coarsening_starts_at_k_and_ends_at_one_cluster():
    days = sparse_week(600)
    candidates = list(coarsenings(Candidate.of_leaves(learned(days, Settings()), days, 10)))
    assert candidates[0].k == min(candidate.k for candidate in candidates) == 10
    assert len(candidates[0].groups) > len(candidates[-1].groups) == 1
    assert all(group.observed for candidate in candidates for group in candidate.groups)


def test_the_largest_encoding_fits():
    settings = replace(Settings(), slot_minutes=5, max_rank=32)
    days = days_of(crowd(range(100), (287, 32)) + crowd(range(100, 200), (287, 0)), 288, 32)
    release, _ = release_period(tree_of(A, 288, 32), days, WEEK, settings, None)
    assert np.flatnonzero(release.clusters[0].prototype[287]).tolist() == [0, 32]
