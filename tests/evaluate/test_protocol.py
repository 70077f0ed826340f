from collections import defaultdict

import numpy as np
import pytest

from mobtree_stream.days.days import Days
from mobtree_stream.errors import InputError
from mobtree_stream.evaluate.models import MODELS, fit_model
from mobtree_stream.evaluate.protocol import encode_parts, split_days, split_visits
from mobtree_stream.packing import pack
from mobtree_stream.settings import Settings
from tests.loading import encode


def test_each_eligible_user_is_split_at_four_fifths_without_duplicates(town):
    history = defaultdict(list)
    for user, instant, date in town.visits[["user", "instant", "date"]].tolist():
        history[user].append((instant, date))
    expected = [], []
    for user, visits in sorted(history.items()):
        if len(visits) >= 30 and len({date for _, date in visits}) >= 14:
            for index, (instant, _) in enumerate(sorted(visits)):
                expected[index >= len(visits) * 4 // 5].append((user, instant))
    twice = np.concatenate([town.visits[::-1], town.visits[:500]])
    parts = split_visits(twice, Settings(min_days=14, min_checkins=30))
    assert 0 < len({user for user, _ in expected[0]}) < len(history)
    assert tuple(part[["user", "instant"]].tolist() for part in parts) == expected


def test_nothing_of_the_test_part_reaches_ranks_tuning_or_a_model(town):
    settings = Settings(max_leaves=8, depth=3)
    train, test = split_visits(town.visits, settings)
    # One place takes all test visits, which would make it the top place of many users.
    altered = test.copy()
    altered["place"], altered["slot"] = 7, 3
    results = []
    for later in (test, altered):
        parts = encode_parts(*split_visits(np.concatenate([train, later]), settings), settings)
        results.append(
            [pack(parts.train), *(pack(fit_model(name, parts.train, settings)) for name in MODELS)]
        )
    assert results[0] == results[1]
    assert set(parts.test.column.tolist()) == {3 * 5 + 4}


def test_a_sample_of_users_follows_the_seed(town):
    samples = [set(split_visits(town.visits, Settings(seed=seed), 20)[1]["user"]) for seed in (0, 0, 1)]
    assert len(samples[0]) == 20
    assert samples[0] == samples[1] != samples[2]


def test_encoded_days_are_split_between_days(town):
    days = encode(town.visits, Settings())
    parts = split_days(Days.join([days, days[:50]]), Settings())
    assert set(parts.train.user) == set(parts.test.user)
    for user in set(parts.train.user):
        train, test = (part[part.user == user] for part in (parts.train, parts.test))
        assert train.date.max() < test.date.min()
        assert len(train) + len(test) == (days.user == user).sum()
        total = train.visits.sum() + test.visits.sum()
        assert train.visits.sum() <= 0.8 * total < train.visits.sum() + test[:1].visits.sum()


def test_too_few_users_are_named_with_the_number_needed(town):
    with pytest.raises(InputError, match=r"\d+ of 60 users .* 400 are needed"):
        split_visits(town.visits, Settings(), 400)
    with pytest.raises(InputError, match="0 of 60 users have 99 days"):
        split_visits(town.visits, Settings(min_days=99))
    with pytest.raises(InputError, match="0 of 0 users"):
        split_visits(town.visits[:0], Settings())
    with pytest.raises(InputError, match="0 of 0 users"):
        split_days(Days.empty(48, 4), Settings())
    with pytest.raises(InputError, match="--users is 0"):
        split_visits(town.visits, Settings(), 0)
