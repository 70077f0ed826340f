"""What holds for both trees."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from mobtree_stream.days.days import Days
from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings
from mobtree_stream.tree import FrozenTree, load_tree, new_tree
from tests.tree.making import MONDAY, leaf_ids, random_days

pytestmark = pytest.mark.parametrize("kind", ["adaptive", "fixed"])
seeded = examples(derandomize=True, deadline=None, max_examples=25)
histories = st.lists(st.tuples(st.integers(1, 9), st.integers(1, 120)), min_size=1, max_size=14)


def dates_of(history):
    """Days for each pair of a gap and a size."""
    dates = MONDAY + np.cumsum([gap for gap, _ in history])
    return [random_days(date, size, date) for date, (_, size) in zip(dates, history, strict=True)]


def learned(kind, **options):
    return new_tree(Settings(tree=kind, **options)).partial_fit(Days.join(dates_of([(1, 200)] * 5)))


def test_a_new_tree_is_one_leaf(kind):
    frozen = new_tree(Settings(tree=kind)).freeze()
    assert frozen.children.tolist() == [[-1, -1]]
    assert frozen.route(random_days(0, 3)).tolist() == [0, 0, 0]


@seeded
@given(history=histories)
def test_saving_and_routing_between_dates_changes_nothing(kind, history):
    plain, interrupted = (new_tree(Settings(tree=kind, k=3, max_leaves=12)) for _ in range(2))
    for days in dates_of(history):
        plain.learn(days)
        interrupted.learn(days)
        interrupted.predict(days)
        interrupted = load_tree(interrupted.to_bytes()).adopt(plain.settings)
    assert interrupted.to_bytes() == plain.to_bytes()


@seeded
@given(history=histories, max_leaves=st.integers(1, 20))
def test_a_frozen_tree_is_well_formed(kind, history, max_leaves):
    tree = new_tree(Settings(tree=kind, k=2, max_leaves=max_leaves, depth=3))
    for days in dates_of(history):
        tree.learn(days)
        frozen = unpack(pack(tree.freeze()), FrozenTree)
        nodes, inner = len(frozen.ids), np.flatnonzero(frozen.children[:, 0] >= 0)
        assert len(set(frozen.ids.tolist())) == nodes
        assert sorted(frozen.children[inner].ravel().tolist()) == list(range(1, nodes))
        assert (frozen.children[inner] > inner[:, None]).all()
        assert len(frozen.leaves) <= (max_leaves if kind == "adaptive" else 8)
        assert np.isfinite(frozen.weights).all()
        assert np.isin(frozen.route(days), frozen.leaves).all()


def test_later_learning_leaves_a_frozen_tree_alone(kind):
    tree = learned(kind)
    frozen = tree.freeze()
    before = pack(frozen)
    tree.learn(random_days(1, 2000, MONDAY + 30))
    assert pack(frozen) == before != pack(tree.freeze())


def test_fit_starts_again_and_ignores_the_order_of_days(kind):
    days = Days.join(dates_of([(1, 150)] * 3))
    shuffled = days[np.random.default_rng(0).permutation(len(days))]
    assert learned(kind).fit(shuffled).to_bytes() == new_tree(Settings(tree=kind)).fit(days).to_bytes()


def test_no_days_are_nothing_to_learn_and_too_few_to_fit(kind):
    tree, nothing = learned(kind), Days.empty(48, 4)
    before = tree.to_bytes()
    tree.learn(nothing)
    assert tree.partial_fit(nothing).predict(nothing).tolist() == []
    with pytest.raises(InputError, match="Found 0 days"):
        tree.fit(nothing)
    assert tree.to_bytes() == before


def test_dates_out_of_order_or_mixed_are_refused(kind):
    with pytest.raises(InputError, match="given 2024-03-04"):
        learned(kind).learn(random_days(0, 5))
    with pytest.raises(InputError, match="partial_fit"):
        new_tree(Settings(tree=kind)).learn(Days.join(dates_of([(1, 5)] * 2)))


def test_another_encoding_is_refused(kind):
    tree, days = new_tree(Settings(tree=kind, max_rank=2)), random_days(0, 5)
    for call in (tree.learn, tree.fit, tree.predict, tree.freeze().route):
        with pytest.raises(InputError, match="--max-rank"):
            call(days)
    with pytest.raises(InputError, match="--max-rank"):
        tree.adopt(Settings(tree=kind))


@pytest.mark.parametrize("depth", [2, 4])
def test_a_new_size_is_adopted_at_once(kind, depth):
    tree = learned(kind, depth=3, max_leaves=8)
    before = set(tree.freeze().ids.tolist())
    tree = tree.adopt(replace(tree.settings, depth=depth, max_leaves=2**depth))
    assert len(leaf_ids(tree)) == 2**depth
    assert leaf_ids(tree) <= before if depth == 2 else before <= set(tree.freeze().ids.tolist())


def test_a_new_kind_uses_no_old_id(kind):
    tree = learned(kind)
    other = tree.adopt(Settings(tree="fixed" if kind == "adaptive" else "adaptive"))
    other.learn(random_days(0, 300, MONDAY + 9))
    assert type(load_tree(other.to_bytes())) is type(other) is not type(tree)
    assert other.freeze().ids.min() > tree.freeze().ids.max()


def test_damaged_and_newer_data_is_refused(kind):
    data = learned(kind).to_bytes()
    with pytest.raises(MobtreeError, match="damaged"):
        load_tree(data[:-9])
    with pytest.raises(MobtreeError, match="format 99"):
        load_tree(msgspec.msgpack.encode([99, msgspec.msgpack.decode(data)[1]]))
