import random
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from mobtree_stream.intake import Intake, IntakeState
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings
from mobtree_stream.timing.control import Control
from mobtree_stream.timing.idle import MAX_OPEN_DATES, too_far_ahead
from mobtree_stream.timing.partition import PartitionTime
from tests.events import SECRET, event, messages
from tests.timing.log import Log, day_of_events


def late_by_the_book(events):
    """For events in UTC: the watermark is the third latest of the users' latest times."""
    latest, late = {}, []
    for index, each in enumerate(events):
        time = datetime.fromisoformat(each["time"])
        over_at = datetime.combine(time.date(), datetime.min.time(), UTC) + timedelta(hours=24 + 12 + 6)
        if len(latest) >= 3 and sorted(latest.values())[-3] > over_at:
            late.append(index)
        latest[each["user"]] = max(time, latest.get(each["user"], time))
    return late


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.lists(st.integers(0, 120), max_size=6))
def test_late_events_are_those_of_the_reference_in_any_batches(seed, cuts):
    rng, start = random.Random(seed), datetime(2024, 3, 1, tzinfo=UTC)
    events = [
        event(rng.randrange(6), (start + timedelta(hours=3 * step + rng.randrange(-60, 20))).isoformat())
        for step in range(120)
    ]
    state, intake, late = IntakeState(), Intake(Settings(), SECRET), []
    for first, end in pairwise([0, *sorted(cuts), 120]):
        late += (intake.take(state, messages(events[first:end], first)).rejects["position"] >> 20).tolist()
        state = unpack(pack(state), IntakeState)
    assert late == late_by_the_book(events) != []


def test_a_date_closes_once_three_users_are_past_its_end_in_the_west_and_the_grace():
    log = Log(1)
    log.send(0, [event(user, "2024-03-02T18:00:00Z") for user in range(3)])
    assert log.closed == "2024-02-29"
    log.send(0, [event(user, "2024-03-02T18:00:01Z") for user in range(2)])
    assert log.closed == "2024-02-29"
    log.send(0, [event(2, "2024-03-02T18:00:01Z")])
    assert log.closed == "2024-03-01"


def test_one_event_then_silence_closes_its_date_once():
    log = Log(4)
    log.send(1, [event(time="2025-06-01T23:00:00Z")])
    log.wait(hours=71)
    assert log.closed is None
    log.wait(hours=2)
    log.wait(days=30)
    assert (log.closed, log.moves) == ("2025-06-01", 4)


def test_a_lagging_worker_is_not_silent():
    log = Log(2)
    log.stopped = {1}
    log.send(0, day_of_events(30))
    log.send(1, day_of_events(0))
    log.wait(days=10)
    assert log.moves == 0


def test_a_backlog_after_two_days_with_one_partition_five_minutes_early_is_not_late():
    log = Log(3)
    for minute in range(20):
        for partition in range(3):
            log.send(partition, day_of_events(minute // 10))
        log.wait(minutes=1)
    log.wait(days=2)
    for second in range(0, 300, 10):
        log.send(0, day_of_events(2 + second // 60))
        log.wait(seconds=10)
    for partition in (1, 2):
        log.send(partition, [each for day in range(2, 7) for each in day_of_events(day)])
    assert (log.count("late"), log.closed) == (0, "2024-03-06")


def test_a_namespace_that_stood_empty_for_a_week_takes_last_years_history():
    log = Log(2)
    log.wait(days=7)
    for day in range(10):
        log.send(day % 2, day_of_events(day))
        log.wait(seconds=1)
    assert (log.count("late"), log.moves, log.closed) == (0, 0, "2024-03-08")


def test_one_event_of_today_does_not_close_a_backfill():
    log = Log(1)
    log.send(
        0, [*day_of_events(0), event("stray", "2025-06-01T23:00:00Z"), *day_of_events(1), *day_of_events(2)]
    )
    assert (log.count("late"), log.closed) == (0, "2024-03-02")


def test_an_event_of_2099_is_rejected_and_closes_nothing():
    log = Log(1)
    log.send(0, [event(time="2099-01-01T00:00:00Z"), *day_of_events(0, users=10)])
    assert log.states[0].account.summary()["events"] == {
        "received": 11,
        "accepted": 10,
        "duplicate": 0,
        "late": 0,
        "rejected": 1,
    }
    assert log.closed < "2024-03-01"


def test_a_partition_a_month_behind_at_start_up_holds_the_dates_open():
    log = Log(2)
    log.stopped = {1}
    for day in range(30):
        log.send(1, day_of_events(day))
    for day in range(30):
        log.send(0, day_of_events(day))
        log.wait(minutes=1)
    assert log.closed is None
    log.stopped = set()
    log.read()
    assert (log.count("late"), log.closed) == (0, "2024-03-29")


def test_a_silent_partition_follows_the_others_and_stops_at_its_next_event():
    log = Log(2)
    for minute in range(10):
        log.send(0, day_of_events(minute))
        log.wait(minutes=1)
    assert log.closed is None
    log.send(0, day_of_events(10))
    log.wait(seconds=1)
    assert log.closed == "2024-03-10"

    log.send(0, day_of_events(20))
    (move,) = log.due_moves().values()
    log.send(1, [*day_of_events(10), move.to_bytes(), *day_of_events(11)])
    log.wait(minutes=1)
    assert (log.count("late"), log.closed) == (0, "2024-03-11")


def test_a_flush_is_no_event_and_makes_what_follows_it_late():
    log = Log(1)
    log.send(
        0,
        [event(), Control("flush", date(2024, 3, 5)).to_bytes(), event(), event(time="2024-03-06T00:00:00Z")],
    )
    assert (log.states[0].account.received, log.states[0].account.rejects) == (3, {"late": 1})


def test_only_a_partition_with_unread_messages_pauses_the_others():
    partitions = [PartitionTime(over=over) for over in (100, 100 + MAX_OPEN_DATES, 101 + MAX_OPEN_DATES)]
    assert too_far_ahead(partitions, [False, False, False]) == {2}
    assert too_far_ahead(partitions, [True, False, False]) == set()


def test_another_namespaces_flush_is_passed_over():
    flush, state = Control("flush", date(2024, 3, 5)), IntakeState()
    values = [flush.to_bytes("trial"), event(), flush.to_bytes("ours"), event()]
    taken = Intake(Settings(), SECRET, "ours").take(state, messages(values))
    assert (len(taken.flushes), state.account.received, taken.on_time.tolist()) == (1, 2, [True, False])
