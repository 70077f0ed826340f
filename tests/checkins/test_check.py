import json
from datetime import UTC, datetime, timedelta, timezone

import msgpack
import msgspec
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mobtree_stream.checkins.limits import MAX_EVENTS_PER_MESSAGE, MAX_MESSAGE_BYTES
from mobtree_stream.checkins.rejects import EXPLANATIONS, Reason, explain
from mobtree_stream.checkins.times import parse_times
from tests.events import TOKYO, checked, event, random_events, reasons

EPOCH = datetime.fromtimestamp(0, UTC)
INSTANT_US = 1_709_625_600_000_000  # 2024-03-05T08:00:00Z


@pytest.mark.parametrize(
    "time",
    [
        1709625600,
        1709625600000,
        1709625600.0,
        "1709625600",
        "1709625600000",
        "2024-03-05T08:00:00Z",
        "2024-03-05t08:00:00z",
        "2024-03-05 08:00:00.000000000+00:00",
        "2024-03-05T17:00:00+09:00",
        "2024-03-05T17:00:00+0900",
        "2024-03-05T03:00:00-05",
        "2024-03-05T08:00Z",
        "2024-03-05 08:00:00 UTC",
        "20240305T080000Z",
        " 2024-03-05T08:00:00Z ",
        "2024-03-05T08:00:00",
    ],
)
def test_spellings_of_one_instant_alone_and_among_others(time):
    assert checked([event(time=time)]).visits["instant"].tolist() == [INSTANT_US]
    assert checked([event(time=time), event(), event(time=1709625601)]).visits["instant"][0] == INSTANT_US


def test_a_messagepack_timestamp_is_an_instant():
    value = msgpack.packb(event(time=datetime(2024, 3, 5, 8, tzinfo=UTC)), datetime=True)
    assert checked([value]).visits["instant"].tolist() == [INSTANT_US]


@pytest.mark.parametrize(
    ("time", "more", "settings", "slot"),
    [
        ("2024-03-05T08:00:00Z", TOKYO, {}, 34),
        ("2024-03-05T08:00:00Z", TOKYO, {"timezone": "Europe/Berlin"}, 18),
        ("2024-03-05T10:00:00+02:00", TOKYO, {"timezone": "Europe/Berlin"}, 20),
        ("2024-03-05T10:00:00+02:00", TOKYO | {"tz": 180}, {"timezone": "Europe/Berlin"}, 22),
        ("2024-03-05T08:00:00Z", TOKYO | {"tz": "europe/london"}, {}, 16),
        ("2024-03-05T08:00:00Z", TOKYO | {"tz": 0}, {}, 16),
        ("2024-03-05T08:00:00Z", {"tz": "+05:30"}, {}, 27),
        ("2024-03-05T08:00:00", TOKYO, {}, 16),
        ("2024-03-05T08:00:00", TOKYO, {"naive_times": "utc"}, 34),
    ],
)
def test_the_zone_is_the_first_that_is_known(time, more, settings, slot):
    assert checked([event(time=time, **more)], **settings).visits["slot"].tolist() == [slot]


@pytest.mark.parametrize("field", ["user", "place"])
@pytest.mark.parametrize("dump", [lambda value: json.dumps(value).encode(), msgpack.packb])
def test_ids_are_opaque_text(field, dump):
    ids = ["007", "7", 7, "NA", 2**63 + 1, str(2**63 + 1), 2**63 + 2]
    together = checked([dump(event(**{field: each})) for each in ids]).visits[field].tolist()
    assert [together.index(each) for each in together] == [0, 1, 1, 3, 4, 4, 6]
    assert together == [checked([dump(event(**{field: each}))]).visits[field][0] for each in ids]


def test_two_users_hashes_of_one_place_differ():
    assert len(set(checked([event("ann"), event("bob")]).visits["place"])) == 2


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (None, "empty_message"),
        (b"", "empty_message"),
        (b"{oops", "unreadable"),
        (b"\xc1\xff", "unreadable"),
        pytest.param(b"[" * 100_000, "unreadable", id="deep"),
        pytest.param(b" " * (MAX_MESSAGE_BYTES + 1), "message_too_large", id="long"),
        pytest.param({"user": [1] * (MAX_EVENTS_PER_MESSAGE + 1)}, "message_too_large", id="many"),
        (b"null", "not_an_event"),
        (42, "not_an_event"),
        ({"user": ["a", "b"], "time": [1709625600]}, "uneven_columns"),
        ({}, "no_user"),
        (event(user=""), "no_user"),
        (event(user=True), "bad_user"),
        (event(user=1.5), "bad_user"),
        (event(user="\ud800"), "bad_user"),
        pytest.param(event(user="x" * 1025), "bad_user", id="long id"),
        (event(time=None), "no_time"),
        (event(time="2024-03-05"), "bad_time"),
        (event(time="2024-02-30T10:00:00Z"), "bad_time"),
        (event(time="05/03/2024 10:00"), "bad_time"),
        (event(time="2024-03-05T10:00:00+25:00"), "bad_time"),
        (event(time=float("inf")), "bad_time"),
        (event(time=0), "too_old"),
        (event(time=20240305), "too_old"),
        (event(time="2099-01-01T00:00:00Z"), "future"),
        (event(time="9999-12-31T23:59:59Z", **TOKYO), "future"),
        (event(time=10**30), "bad_time"),
        (event(time=1709625600000000), "bad_time"),
        (event(time="20240305083000"), "bad_time"),
        (event(lat=139.7, lon=35.7), "swapped_coordinates"),
        (event(lat=float("nan"), lon=35.7), "bad_coordinates"),
        (event(lat=35.7), "bad_coordinates"),
        (event(lat=35.7, lon=181), "bad_coordinates"),
        (event(lat=True, lon=1), "bad_coordinates"),
        (event(place={"id": 1}), "bad_place"),
        (event(place=None), "no_place"),
        (event(place=None, lat=0, lon=0, tz="UTC"), "no_place"),
        (event(tz="Mars/Olympus"), "bad_zone"),
        (event(tz="../../etc/passwd"), "bad_zone"),
        (event(tz=9), "bad_zone"),
        (event(lat=0, lon=0), "no_zone"),
    ],
)
def test_a_bad_event_is_rejected_and_its_neighbours_are_kept(bad, reason):
    result = checked([event(**TOKYO), bad, event(**TOKYO)])
    assert [(reject.offset, reject.reason) for reject in explain(result.rejects)] == [(1, reason)]
    assert result.visits["position"].tolist() == [0, 2 << 20]
    assert reasons(checked([bad])) == [reason]


@pytest.mark.parametrize("bad", [event(lat=float("nan"), lon=1), "text", None, [], event(user="\ud800")])
def test_one_bad_event_in_an_array_of_a_thousand(bad):
    result = checked([[event()] * 500 + [bad] + [event()] * 499])
    assert (len(result.visits), [reject.index for reject in explain(result.rejects)]) == (999, [500])


def test_all_shapes_of_message_give_the_same_visits():
    events = [event("a", **TOKYO), event(2, 1709625600, None, **TOKYO), event("c") | {"unknown": {"x": [1]}}]
    columns = {
        field: [each.get(field) for each in events] for field in ("user", "time", "place", "lat", "lon", "tz")
    }
    shapes = [events, [events], [columns], [events[0], [], events[1:]]]
    fields = ["user", "place", "instant", "date", "slot"]
    for values in shapes + [[msgpack.packb(value) for value in shape] for shape in shapes]:
        assert checked(values).visits[fields].tolist() == checked(events).visits[fields].tolist()


def test_fields_can_have_the_producers_names():
    theirs = {"uid": "ann", "ts": "2024-03-05T12:00:00Z", "user": "cafe", "tz": "UTC"}
    assert checked([theirs], fields="user=uid,time=ts,place=user").visits == checked([event()]).visits


def test_a_reject_has_a_remedy_and_none_of_the_content():
    assert EXPLANATIONS.keys() == set(Reason)
    (reject,) = explain(checked([event("MARK", place="MARK", lat=0, lon=0)]).rejects)
    assert "--timezone" in reject.remedy
    assert b"MARK" not in msgspec.json.encode(reject)


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)


@given(st.lists(st.dictionaries(st.sampled_from(["time", "place", "lat", "lon", "tz"]), VALUES), max_size=6))
def test_an_events_fate_does_not_depend_on_its_batch(changes):
    events = [event(**TOKYO) | change for change in changes]
    together, alone = checked(events), [checked([each]) for each in events]
    assert reasons(together) == [reason for each in alone for reason in reasons(each)]
    fields = ["place", "instant", "slot"]
    assert together.visits[fields].tolist() == [row for each in alone for row in each.visits[fields].tolist()]


@given(
    st.datetimes(datetime(1980, 1, 2), datetime(2025, 1, 1)),
    st.integers(-48, 56),
    st.integers(0, 31),
    st.characters(),
)
def test_a_time_is_read_as_python_reads_it_and_a_foreign_character_spoils_it(moment, quarters, at, character):
    text = moment.replace(tzinfo=timezone(timedelta(minutes=15 * quarters))).isoformat(
        timespec="microseconds"
    )
    whole, changed = parse_times(
        pl.Series([text, text[:at] + character.encode(errors="replace").decode() + text[at + 1 :]])
    ).valid
    result = checked([event(time=text)])
    assert whole
    assert result.visits["instant"].tolist() == [
        (datetime.fromisoformat(text) - EPOCH) // timedelta(microseconds=1)
    ]
    assert not changed or character in "0123456789+-:.,TtZz" or character.isspace() or at == 19


def test_decoding_in_pieces_changes_nothing(monkeypatch):
    values = [*random_events(3, 200), b"{oops", None, [event(), 5], event(time=None), event(lat="x", lon=1)]
    whole = checked(values)
    monkeypatch.setattr("mobtree_stream.checkins.messages._PIECE_BYTES", 1)
    pieces = checked(values)
    assert len(whole.rejects) == 5
    assert (pieces.visits.tolist(), pieces.rejects.tolist()) == (
        whole.visits.tolist(),
        whole.rejects.tolist(),
    )
