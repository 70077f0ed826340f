import asyncio
import datetime
import decimal
import enum
import os
import socket
import subprocess
import sys
import uuid
import zoneinfo
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.intake import Intake
from mobtree_stream.settings import Settings
from mobtree_stream.simulate import simulate
from streams import publisher as module
from streams.agents.intake import messages_of
from streams.publisher import Publisher, PublishError
from tests.live import ROOT, Live, read_env, until

GOOD = {"user": "ann", "time": "2024-03-05T23:30:00+09:00", "place": "17"}
TOKYO = zoneinfo.ZoneInfo("Asia/Tokyo")


class Name(str, enum.Enum):  # noqa: UP042 (the kind whose str() is not its value)
    first = "ann"


@pytest.fixture
def publisher_of(live):
    return lambda **options: Publisher(
        kafka=live.services.kafka, namespace=live.services.namespace, **options
    )


def batches(live):
    async def read(kafka):
        return [batch async for batch in kafka.read("checkins")]

    return live.with_kafka(read)


def visits(live):
    """What a worker with default settings makes of the topic, sorted."""
    intake, found = Intake(Settings(), b"secret"), []
    for partition, records in batches(live):
        checked = intake.check(messages_of(partition, records))
        assert not len(checked.rejects)
        found += checked.visits[["user", "place", "instant", "date", "slot"]].tolist()
    return sorted(found)


def test_python_values_mean_what_their_text_does(live, publisher_of):
    moment = datetime.datetime(2024, 3, 5, 23, 30, tzinfo=TOKYO)
    changes = [
        {},
        {"time": moment},
        {"time": pd.Timestamp(moment), "lat": float("nan"), "lon": pd.NA, "tz": pd.NaT},
        {"time": np.datetime64("2024-03-05T23:30:00"), "tz": TOKYO},
        {"time": np.int64(moment.timestamp()), "tz": 540, "place": np.int32(17)},
        {"user": Name.first, "place": 17.0, "lat": decimal.Decimal("35.7"), "lon": np.float32(139.8)},
        {"user": np.str_("ann"), "email": "not-for-kafka"},
    ]
    with publisher_of() as publisher:
        publisher.send_many(GOOD | change for change in changes)
    found = visits(live)
    assert found == [found[0]] * len(changes)
    assert found[0][-1] == 47
    assert not any(b"not-for-kafka" in record.value for _, records in batches(live) for record in records)


def test_the_publishers_own_zone_travels_with_its_events(live, publisher_of):
    with publisher_of(timezone="Asia/Tokyo") as publisher:
        publisher.send_many(
            [GOOD, GOOD | {"time": "2024-03-05T23:30:00"}, GOOD | {"time": "2024-03-05T14:30:00Z"}]
        )
    first, *others = visits(live)
    assert others == [first, first]


def test_frames_and_threads_give_few_messages_and_every_event(live, publisher_of, monkeypatch):
    monkeypatch.setattr(module, "_BATCH_EVENTS", 500)
    monkeypatch.setattr(module, "_LINGER_SECONDS", 600)
    city = pl.concat(simulate(20, 2, kind="dense"))
    with publisher_of() as publisher, ThreadPoolExecutor() as pool:
        list(
            pool.map(
                publisher.send_many, [city, pd.DataFrame(city.to_dict(as_series=False)), city.to_dicts()]
            )
        )
    found = visits(live)
    assert publisher.delivered == len(found) == 3 * len(city)
    assert found[::3] == found[1::3] == found[2::3]
    assert sum(len(records) for _, records in batches(live)) == 4 * -(-len(found) // 500)


def test_bad_events_are_reported_and_their_neighbours_sent(live, publisher_of):
    bad = [
        ("no_user", GOOD | {"user": None}),
        ("bad_user", GOOD | {"user": ["ann", "bob"]}),
        ("bad_user", GOOD | {"user": "\ud800"}),
        ("bad_place", GOOD | {"place": b"bytes"}),
        ("bad_time", GOOD | {"time": datetime.date(2024, 3, 5)}),
        ("future", GOOD | {"time": "2099-01-01T00:00:00+01:00"}),
        ("swapped_coordinates", GOOD | {"lat": 139.8, "lon": 35.7}),
        ("no_zone", GOOD | {"time": "2024-03-05T23:30:00"}),
    ]
    with publisher_of() as publisher:
        publisher.send_many(each for _, event in bad for each in (event, GOOD | {"user": uuid.uuid4()}))
        with pytest.raises(PublishError, match="8 of the events failed") as raised:
            publisher.flush()
        with pytest.raises(InputError, match="not a str"):
            publisher.send_many(GOOD)
    assert [(failure.reason, failure.event) for failure in raised.value.failures] == bad
    assert "2024" not in repr(raised.value.failures[0])
    assert publisher.delivered == publisher.failed == len(visits(live)) == len(bad)
    with pytest.raises(MobtreeError, match="closed"):
        publisher.send(GOOD)


def test_events_go_without_a_flush_and_a_callback_can_mend_them(live, publisher_of):
    event = GOOD | {"user": None}
    with publisher_of(
        on_failure=lambda failure: publisher.send(failure.event | {"user": "ann"})
    ) as publisher:
        publisher.send(event)
        event.clear()
        until(lambda: publisher.delivered)
    assert len(visits(live)) == 1


def test_a_callback_that_fails_loses_no_failure(publisher_of):
    publisher = publisher_of(on_failure=lambda _failure: publisher.flush())
    publisher.send({})
    with pytest.raises(PublishError, match="no_user"):
        publisher.close()


def test_it_works_under_a_running_event_loop_as_in_a_notebook(live, publisher_of):
    async def cell():
        with publisher_of() as publisher:
            publisher.send(GOOD)

    asyncio.run(cell())
    assert len(visits(live)) == 1


def test_a_script_that_forgets_to_close_loses_nothing(live):
    script = f"from streams.publisher import Publisher; Publisher().send({GOOD})"
    subprocess.run([sys.executable, "-c", script], env=os.environ | live.env, check=True)
    assert len(visits(live)) == 1


def test_unusable_settings_are_named_at_once():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        kafka = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(MobtreeError, match="MOBTREE_KAFKA"):
            Publisher(kafka=kafka)
        with pytest.raises(InputError, match="topic is no setting"):
            Publisher(kafka=kafka, topic="x")
        with pytest.raises(InputError, match="Mars"):
            Publisher(kafka=kafka, timezone="Mars")


def test_events_of_an_outage_come_back_and_can_be_sent_again(tmp_path):
    def kafka(action):
        subprocess.run([ROOT / "deploy/services", action, tmp_path, "kafka"], check=True)

    kafka("up")
    try:
        live, failures = Live(read_env(tmp_path) | {"MOBTREE_NAMESPACE": "own"}, tmp_path), []
        options = {"kafka": live.services.kafka, "namespace": "own", "outage_seconds": 2}
        with Publisher(on_failure=failures.append, **options) as publisher:

            def delivered(event):
                before = publisher.delivered
                publisher.send(event)
                publisher.flush()
                return publisher.delivered > before

            until(lambda: delivered(GOOD | {"user": "bob"}))
            kafka("down")
            assert not delivered(GOOD)
            assert (failures[-1].reason, failures[-1].event) == ("undelivered", GOOD)
            kafka("up")
            until(lambda: delivered(GOOD))
        assert len(set(visits(live))) == 2
    finally:
        kafka("down")
