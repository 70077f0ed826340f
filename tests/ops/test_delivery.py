"""Alerts on a real topic, sent by several senders that share a real Redis."""

import asyncio
import datetime
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from streams.kafka import connect
from streams.ops import alertmanager, sender
from streams.ops.alertmanager import Alertmanager, postable
from streams.ops.feed import Entry
from streams.ops.incidents import GAP_SECONDS, incidents
from streams.ops.webhook import Webhook
from streams.store import Store
from tests.live import until
from tests.ops.tools import alert, raise_alerts, receiver


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(sender, "_ROUND_SECONDS", 0.05)


@contextmanager
def running(live, *senders):
    """Each as if in a worker of its own."""
    stop = threading.Event()

    async def work(each):
        async with connect(live.services) as kafka:
            context = SimpleNamespace(kafka=kafka, store=Store(live.services), services=live.services)
            task = asyncio.create_task(each.run(SimpleNamespace(context=context)))
            await asyncio.to_thread(stop.wait)
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task

    threads = [threading.Thread(target=asyncio.run, args=(work(each),)) for each in senders]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def taken(hook):
    return [f"{post.body['id']} {post.body['state']}" for post in hook.posts if post.status == 200]


def remembered(live, key):
    return live.redis.sismember(f"{live.services.namespace}:webhook", key)


def test_of_three_workers_one_sends_each_alert_once(live):
    raise_alerts(live, alert("a"))
    with receiver() as hook, running(live, *(Webhook(hook.url, "key") for _ in range(3))):
        until(lambda: taken(hook))
        raise_alerts(live, alert("a"), "foreign", alert("a", "resolved"), alert("a", "resolved"), alert("b"))
        until(lambda: remembered(live, "b firing") and remembered(live, "a resolved"))
    assert sorted(taken(hook)) == ["a firing", "a resolved", "b firing"]
    assert {post.headers["Authorization"] for post in hook.posts} == {"Bearer key"}
    assert len({post.headers["Idempotency-Key"] for post in hook.posts}) == 3


def test_a_new_webhook_is_spared_the_incidents_that_are_over(live):
    raise_alerts(live, alert("old"), alert("old", "resolved"), alert("new"))
    with receiver() as hook, running(live, Webhook(hook.url, None)):
        until(lambda: taken(hook))
    assert taken(hook) == ["new firing"]


def test_what_is_refused_waits_in_order_through_a_restart_and_holds_up_no_other(live, caplog):
    raise_alerts(live, alert("a"), alert("b"))
    refused = {"a"}
    with receiver(lambda body: 307 if body["id"] in refused else 200) as hook:
        url = f"{hook.url}/hidden-key"
        with running(live, Webhook(url, None)):
            until(lambda: remembered(live, "b firing"))
        raise_alerts(live, alert("a", "resolved"))
        refused.clear()
        with running(live, Webhook(url, None)):
            until(lambda: "a resolved" in taken(hook))
    assert taken(hook) == ["b firing", "a firing", "a resolved"]
    assert {post.path for post in hook.posts} == {"/hidden-key"}
    assert len({post.headers["Idempotency-Key"] for post in hook.posts if post.body["message"] == "a."}) == 2
    assert "it answered 307" in caplog.text
    assert "hidden-key" not in caplog.text


def test_alertmanager_is_told_again_and_again_but_not_by_every_worker(live, monkeypatch):
    monkeypatch.setattr(alertmanager, "REPEAT_SECONDS", 1)
    raise_alerts(live, alert("a"))
    arrivals = []
    with (
        receiver(lambda _body: arrivals.append(time.time()) or 200) as manager,
        running(live, Alertmanager(manager.url, None), Alertmanager(f"{manager.url}/api/v2/alerts", None)),
    ):
        until(lambda: len(manager.posts) >= 3)
    assert {post.path for post in manager.posts} == {"/api/v2/alerts"}
    assert min(arrivals[1] - arrivals[0], arrivals[2] - arrivals[1]) > 0.9
    (first,), (third,) = manager.posts[0].body, manager.posts[2].body
    assert first["endsAt"] < third["endsAt"]
    assert first | {"endsAt": None} == third | {"endsAt": None}


def test_lost_messages_fire_for_a_day():
    (incident,) = incidents([Entry.of(b'{"id": "gap:1", "state": "firing", "kind": "gap"}', 1000)])
    assert incident.ended(1000 + GAP_SECONDS - 1) is None
    posted = postable(incident, "city", 1000 + GAP_SECONDS + 5)
    assert datetime.datetime.fromisoformat(posted["endsAt"]).timestamp() == 1000 + GAP_SECONDS
    assert posted["labels"]["alertname"] == "MobtreeMessagesLost"
