import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mobtree_stream.dates import NO_DATE
from mobtree_stream.days import frames
from mobtree_stream.days.days import Days
from mobtree_stream.days.deliveries import Deliveries
from mobtree_stream.days.frames import DayFrame, VisitFrame, day_frames, visit_frames
from mobtree_stream.days.shard import ShardState
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings
from tests.events import checked, printed, random_events
from tests.loading import encode

VISITS = checked(random_events(3)).visits


def frame(visits, over=NO_DATE, partition=0, partitions=1):
    return VisitFrame(partition, partitions, visits, over, [])


@settings(max_examples=30)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, len(VISITS))), max_size=8))
def test_a_shard_takes_each_visit_once_however_it_is_repeated(cuts):
    ends = [*sorted(end for _, end in cuts), len(VISITS)]
    starts = [0] + [max(0, end - back) for end, (back, _) in zip(ends, cuts, strict=False)]
    state = ShardState()
    fresh = [state.admit([frame(VISITS[start:end])])[0] for start, end in zip(starts, ends, strict=True)]
    assert np.concatenate(fresh).tolist() == VISITS.tolist()


def test_a_date_is_due_only_when_it_is_over_in_every_partition():
    state = ShardState()
    state.admit([frame(VISITS[:0], 500, 0, 2)])
    assert state.due == NO_DATE
    state.admit([frame(VISITS[:0], 470, 1, 2)])
    assert state.due == 470


def test_an_added_partition_cannot_reopen_a_date():
    state = ShardState(closed=int(VISITS["date"].max()))
    fresh, late = state.admit([frame(VISITS[:3], partition=4, partitions=5)])
    assert (len(fresh), len(late), state.account.rejects) == (0, 3, {"late": 3})


def test_only_the_last_part_of_a_large_batch_carries_its_time(monkeypatch):
    monkeypatch.setattr(frames, "_FRAME_BYTES", 2000)
    sent = list(visit_frames(frame(VISITS, 99), 64, to_all=True))
    for shard in range(64):
        parts = [unpack(pack(part), VisitFrame) for number, part in sent if number == shard]
        assert [part.over for part in parts] == [NO_DATE] * (len(parts) - 1) + [99]
        assert (
            np.concatenate([part.visits for part in parts]).tolist()
            == VISITS[VISITS["user"] % 64 == shard].tolist()
        )
    assert len(sent) > 64


def test_days_sent_again_after_any_frame_arrive_once(monkeypatch):
    monkeypatch.setattr(frames, "_FRAME_BYTES", 300)
    days = encode(VISITS, Settings())
    parts = list(day_frames(DayFrame(0, days, 20_000, [])))
    assert len(parts) > 10
    assert all(early.closed < late.days.date[0] for early, late in itertools.pairwise(parts))
    for crash in range(len(parts)):
        deliveries = Deliveries()
        arrived = [deliveries.admit(part) for part in parts[:crash] + parts]
        assert printed(Days.join(arrived).in_order()) == printed(days)
        assert (deliveries.complete(1), deliveries.complete(2)) == (20_000, NO_DATE)
