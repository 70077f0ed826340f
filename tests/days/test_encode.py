import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as limits
from hypothesis import strategies as st

from mobtree_stream.checkins.limits import MAX_VISITS_PER_DAY
from mobtree_stream.checkins.records import VISIT
from mobtree_stream.days.days import Days
from mobtree_stream.days.encode import close_dates, encode_with_ranks_of, whole_dates
from mobtree_stream.days.ranks import MAX_PLACES, RankTables
from mobtree_stream.settings import Settings
from tests.events import BERLIN, SECRET, TOKYO, checked, days_of, event, printed, random_events, reasons
from tests.loading import encode
from tests.reference import reference_days

VARIED = [
    {},
    {"max_rank": 2, "min_days": 2, "min_checkins": 9, "slot_minutes": 60},
    {"naive_times": "utc", "expire_days": 14, "place_resolution": 7},
    {"timezone": "America/St_Johns", "slot_minutes": 5, "max_rank": 32},
]


@pytest.mark.parametrize("seed", range(24))
def test_days_equal_those_of_the_reference(seed):
    events, settings = random_events(seed), VARIED[seed % len(VARIED)]
    expected, duplicates = reference_days(events, SECRET, Settings(**settings))
    assert days_of(events, **settings) == expected
    assert whole_dates(checked(events, **settings).visits).duplicates == duplicates > 0


@limits(max_examples=15)
@given(st.integers(0, 10**6))
def test_order_of_arrival_makes_no_difference(seed):
    events = random_events(seed, 150)
    assert days_of(random.Random(seed).sample(events, len(events))) == days_of(events)


@limits(max_examples=15)
@given(st.integers(0, 10**6))
def test_closing_date_by_date_through_stored_tables_equals_closing_at_once(seed):
    visits, stored, parts = checked(random_events(seed, 150)).visits, {}, []
    for date in np.unique(visits["date"]):
        dates = whole_dates(visits[visits["date"] == date])
        tables, days = close_dates(
            RankTables.unpack([stored.get(user) for user in dates.users]), dates, Settings()
        )
        stored.update(zip(dates.users, tables.pack(), strict=True))
        parts.append(days)
    assert printed(Days.join(parts)) == printed(encode(visits, Settings()))


def test_every_row_of_a_day_adds_up_to_one():
    dense = encode(checked(random_events(1)).visits, Settings()).to_dense()
    assert dense.shape[1:] == (48, 6)
    np.testing.assert_allclose(dense.sum(axis=2), 1)


def test_evening_in_utc_is_next_morning_in_tokyo():
    (day,) = days_of([event(time="2024-03-05T23:30:00Z", **TOKYO)])
    assert (day["date"], day["slots"]) == ("2024-03-06", {"17": {"0": 1.0}})


def test_clocks_going_forward_skip_slots():
    (day,) = days_of([event(time=f"2024-03-31T{time}:00Z", **BERLIN) for time in ("00:45", "01:15")])
    assert list(day["slots"]) == ["3", "6"]


def test_clocks_going_back_put_two_visits_in_one_slot():
    visits = checked([event(time=f"2024-10-27T{time}:00Z", **BERLIN) for time in ("00:15", "01:15")]).visits
    days = encode(visits, Settings())
    assert (printed(days)[0]["slots"], days.visits.tolist()) == ({"4": {"0": 1.0}}, [2])
    assert days.to_dense().shape[1] == 48


def test_a_date_seen_twice_across_zones_is_one_day():
    flight = [
        event(time="2024-03-05T03:00:00Z", tz="Asia/Tokyo"),
        event(time="2024-03-05T16:00:00Z", tz="Asia/Tokyo"),
        event(time="2024-03-06T01:00:00Z", tz="Pacific/Honolulu"),
    ]
    assert [(day["date"], list(day["slots"])) for day in days_of(flight)] == [
        ("2024-03-05", ["24", "30"]),
        ("2024-03-06", ["2"]),
    ]


def test_repeats_do_not_raise_a_rank():
    events = [event(time="2024-03-05T18:00:00Z", place="gym")] * 3
    events += [event(time=f"2024-03-05T{hour}:00:00Z", place="home") for hour in ("07", "22")]
    assert days_of(events)[0]["slots"] == {"14": {"0": 1.0}, "36": {"1": 1.0}, "44": {"0": 1.0}}
    assert whole_dates(checked(events).visits).duplicates == 2


def test_tied_places_get_the_same_ranks_in_either_order_and_differ_between_users():
    pairs = [
        event(user, f"2024-03-05T{hour}:00:00Z", place)
        for user in range(40)
        for hour, place in (("07", "a"), ("09", "b"))
    ]
    days = days_of(pairs)
    assert days == days_of(pairs[::-1])
    assert {rank for day in days for rank in day["slots"]["14"]} == {"0", "1"}


def test_ranks_of_training_visits_are_not_moved_by_later_ones():
    train = checked([event(place="home")]).visits
    later = [event(user, f"2024-03-06T{hour}:00:00Z", "bar") for user in ("ann", "new") for hour in (20, 21)]
    days = printed(encode_with_ranks_of(train, checked(later).visits, Settings()))
    assert [day["slots"] for day in days] == [{"40": {"4": 1.0}, "42": {"4": 1.0}}] * 2


def test_past_the_limit_of_a_day_the_earliest_visits_are_kept():
    visits = np.zeros(MAX_VISITS_PER_DAY + 2, VISIT)
    visits["instant"] = visits["position"] = np.arange(len(visits))[::-1]
    dates = whole_dates(visits)
    assert dates.visits["instant"].tolist() == list(range(MAX_VISITS_PER_DAY))
    assert reasons(dates) == ["too_many_visits"] * 2


def test_a_full_table_keeps_its_top_places_and_makes_room():
    visits = np.zeros(MAX_PLACES + 100, VISIT)
    visits["instant"], visits["place"] = np.arange(len(visits)), np.arange(len(visits)).clip(min=4)
    tables, _ = close_dates(RankTables.blank(1), whole_dates(visits), Settings())
    assert (len(tables.places), tables.places[0].tolist()) == (MAX_PLACES // 2, (4, 5))
