"""Makes events, and puts them through the stages in memory."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone

import numpy as np

from mobtree_stream.checkins.rejects import explain
from mobtree_stream.days.lines import json_lines
from mobtree_stream.intake import Intake, IntakeState, Messages
from mobtree_stream.settings import Settings
from tests.loading import encode

SECRET = b"a secret for the tests"
NOW_MS = int(datetime(2025, 6, 2, tzinfo=UTC).timestamp() * 1000)
TOKYO, BERLIN = {"lat": 35.68, "lon": 139.76}, {"lat": 52.52, "lon": 13.40}
# With clock changes of an hour, of half an hour, at midnight and at a minute past it; and none.
ZONES = {
    "Europe/Berlin": BERLIN,
    "Asia/Tokyo": TOKYO,
    "America/New_York": {"lat": 40.72, "lon": -74.0},
    "Australia/Lord_Howe": {"lat": -31.55, "lon": 159.08},
    "America/Sao_Paulo": {"lat": -23.55, "lon": -46.63},
    "America/St_Johns": {"lat": 47.56, "lon": -52.71},
    "Asia/Kathmandu": {"lat": 27.7, "lon": 85.32},
    "Pacific/Kiritimati": {"lat": 1.87, "lon": -157.43},
    "Pacific/Pago_Pago": {"lat": -14.28, "lon": -170.7},
}
_CLOCK_CHANGES = [
    "2010-03-14",
    "2010-03-28",
    "2010-04-03",
    "2010-10-02",
    "2010-10-17",
    "2010-10-31",
    "2010-11-07",
]


def event(user="ann", time="2024-03-05T12:00:00Z", place="cafe", **more):
    return {"user": user, "time": time, "place": place, **(more or {"tz": "UTC"})}


def random_events(seed, count=600):
    """Few users, places and instants, so that there are ties and duplicates, in every spelling, in time order."""
    rng, events = random.Random(seed), []
    days = [datetime.fromisoformat(day).replace(tzinfo=UTC) for day in rng.sample(_CLOCK_CHANGES, 3)]
    moments = [rng.choice(days) + timedelta(minutes=rng.randrange(-2000, 2000)) for _ in range(count // 3)]
    for moment in sorted(rng.choices(moments, k=count)):
        user = rng.choice(["7", 7, "007", "NA", 2**63 + 5, "zoë", "u" * 14, "u" * 300])
        zone = rng.choice(list(ZONES)) if rng.random() < 0.2 else list(ZONES)[len(str(user)) % len(ZONES)]
        moment += timedelta(milliseconds=rng.choice([0, 0, 0, 250]))
        time = rng.choice(
            [
                moment.isoformat().replace("+00:00", "Z"),
                moment.astimezone(timezone(timedelta(minutes=rng.choice([-210, 0, 345])))).isoformat(),
                moment.replace(tzinfo=None).isoformat(sep=rng.choice("T ")),
                moment.strftime("%Y-%m-%dT%H:%M"),
                moment.timestamp(),
                int(moment.timestamp() * 1000),
            ]
        )
        where = {"lat": ZONES[zone]["lat"] + rng.choice([0, 0.004]), "lon": ZONES[zone]["lon"]}
        more = rng.choice([where, where, where | {"tz": zone}, where | {"tz": rng.choice([0, 540, -720])}])
        events += [
            event(user, time, rng.choice([None, "1", 1, "01", "a", "a\0", "c" * 15, "d" * 31]), **more)
        ] * rng.choice([1, 1, 1, 2])
    return events


def messages(values, first_offset=0, partition=0, stamp_ms=NOW_MS):
    """Bytes and None go as they are, all else as JSON."""
    data = [
        value if value is None or isinstance(value, bytes) else json.dumps(value).encode() for value in values
    ]
    return Messages(partition, data, np.arange(len(data)) + first_offset, np.full(len(data), stamp_ms))


def checked(values, **settings):
    return Intake(Settings(**settings), SECRET).check(messages(values))


def taken(values, state=None, **settings):
    return Intake(Settings(**settings), SECRET).take(state or IntakeState(), messages(values))


def reasons(result):
    return [reject.reason for reject in explain(result.rejects)]


def printed(days):
    return [json.loads(line) for line in "".join(json_lines(days)).splitlines()]


def days_of(values, **settings):
    result = checked(values, **settings)
    assert not reasons(result)
    return printed(encode(result.visits, Settings(**settings)))
