"""examples/event.schema.json against intake itself."""

import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from mobtree_stream.checkins import limits
from mobtree_stream.checkins.events import FIELDS
from mobtree_stream.checkins.records import INDEX_BITS
from mobtree_stream.intake import Intake, Messages
from mobtree_stream.settings import Settings
from tests.live import ROOT

SCHEMA = json.loads((ROOT / "examples/event.schema.json").read_text())
valid = Draft202012Validator(SCHEMA).is_valid
ABSENT = object()
GOOD = {"user": "ann", "time": "2024-03-05T23:30:00Z", "place": "cafe", "lat": 35.7, "lon": 139.8, "tz": 540}
IDS = ["a", "Zoë 東京", " ", 0, -5, 2**70, 17.0, 1.5, "", "\ufffd", True, {}]
IDS += ["x" * limits.MAX_ID_BYTES, "x" * (limits.MAX_ID_BYTES + 1)]
VALUES = {
    "user": IDS,
    "place": IDS,
    "time": [
        *(
            f"2024-03-05T23:30:00{tail}"
            for tail in ("", "Z", "z", ".123456789Z", "+05:45", "-12:00", "+14:00")
        ),
        *(f"2024-03-05T23:30:00{tail}" for tail in ("+14:15", "-12:30", "+01:07", "X")),
        *("2024-03-05t23:30:00Z", "2024-03-05 23:30:00", "2024-13-05T23:30:00Z", "2024-03-05T25:30:00Z"),
        *("2024-03-05", "1979-12-31T23:59:59Z", "1980-01-01T00:00:00Z", "soon", "", True),
        *(1709681400, 1709681400.5, 1709681400000, 315532799, 315532800, 2e11, 20240305, -1),
    ],
    "lat": [0, 90, -90, 90.1, 139.8, "north", True],
    "lon": [0, 180, -180, -180.1, "east", False],
    "tz": ["Asia/Tokyo", "", 0, -720, 840, 345, 7, -735, 855, 9.5, True],
}


def accepted(messages, timezone="UTC"):
    """Whether intake takes all the events of each message. They arrive in the year 2100."""
    offsets = np.arange(len(messages))
    batch = Messages(0, [json.dumps(each).encode() for each in messages], offsets, offsets + 4102444800000)
    rejects = Intake(Settings(timezone=timezone), b"secret").check(batch).rejects
    return (~np.isin(offsets, rejects["position"] >> INDEX_BITS)).tolist()


def event(**changes):
    return {name: value for name, value in (GOOD | changes).items() if value is not ABSENT}


def test_the_schema_is_one_and_its_examples_need_no_setting():
    Draft202012Validator.check_schema(SCHEMA)
    examples = [each for part in SCHEMA["$defs"].values() for each in part.get("examples", [])]
    assert accepted(examples, None) == list(map(valid, examples)) == [True] * 4
    assert (
        tuple(SCHEMA["$defs"]["event"]["properties"])
        == tuple(SCHEMA["$defs"]["columns"]["properties"])
        == FIELDS
    )
    assert SCHEMA["anyOf"][1]["maxItems"] == limits.MAX_EVENTS_PER_MESSAGE


@pytest.mark.parametrize("field", FIELDS)
def test_they_agree_on_each_field(field):
    events = [event(**{field: value}) for value in [*VALUES[field], None, ABSENT]]
    verdicts = accepted(events)
    assert [each for each, verdict in zip(events, verdicts, strict=True) if valid(each) != verdict] == []
    assert set(verdicts) == {True, False}


def test_they_agree_on_where_an_event_is():
    choices = itertools.product(["cafe", "", None, ABSENT], *[[0, 1.5, None, ABSENT]] * 2)
    events = [event(place=place, lat=lat, lon=lon) for place, lat, lon in choices]
    assert list(map(valid, events)) == accepted(events)


def test_they_agree_on_the_shapes_of_a_message():
    columns = {name: [value, value] for name, value in GOOD.items()}
    good = [
        [GOOD, GOOD],
        columns,
        columns | {"tz": None},
        columns | {"place": [None, "gym"]},
        event(other=[1]),
    ]
    bad = [5, "text", None, {}, [GOOD, 5], [[GOOD]], columns | {"tz": 540}, columns | {"user": ["ann", None]}]
    assert list(map(valid, good + bad)) == accepted(good + bad) == [True] * len(good) + [False] * len(bad)


@given(
    st.fixed_dictionaries(
        {
            "user": st.text(min_size=1) | st.integers(),
            "time": st.floats(315532800, 4e9) | st.integers(315532800000, 4 * 10**12),
        },
        optional={
            "place": st.text() | st.integers() | st.none(),
            "lat": st.floats(-95, 95),
            "lon": st.floats(-185, 185),
            "tz": st.integers(-50, 58).map(lambda quarters: 15 * quarters),
        },
    )
)
def test_they_agree_on_random_events(event):
    assert [valid(event)] == accepted([event])
