"""No worker stays alive and idle."""

import asyncio
from types import SimpleNamespace

import pytest
from faust.types import TP

from mobtree_stream.errors import MobtreeError
from streams import keeper
from streams.outages import Patience
from streams.services import OutageError, Services
from streams.store import FencedError, Store
from tests.hardening.helpers import join, last_words, on
from tests.live import until


def test_a_worker_gives_up_on_a_redis_that_stays_full(live, own_redis):
    live.set(outage_seconds=3)
    worker = live.worker("--role", "intake")
    until(lambda: own_redis.redis.hexists(f"{live.services.namespace}:intake:0", "epoch"))
    own_redis.redis.config_set("maxmemory", 1)
    live.send(on(1))
    assert "is full. Raise its maxmemory" in last_words(worker, 1)


def test_an_idle_worker_redoes_what_redis_has_lost(live):
    join(live)
    live.send(on(1))
    live.worker("--role", "intake")
    key = f"{live.services.namespace}:intake:0"
    until(lambda: live.redis.hget(key, "offset") == b"3")
    with live.redis.pipeline() as at_once:
        at_once.hdel(key, "state", "writes").hset(key, "offset", 0).execute()
    until(lambda: live.redis.hget(key, "offset") == b"3")


def test_a_write_under_an_old_epoch_changes_nothing(live):
    join(live)
    store, key = Store(live.services), f"{live.services.namespace}:other"
    old, _ = store.claim("encode", 0)
    new, _ = store.claim("encode", 0)
    with pytest.raises(FencedError):
        store.commit(old, 9, b"old", [("SET", key, 1)])
    store.commit(new, 5, b"new", [])
    newest, state = store.claim("encode", 0)
    assert (newest.offset, state, store.ask("GET", key)) == (5, b"new", None)


def test_one_task_that_works_does_not_excuse_another_that_keeps_failing(monkeypatch):
    patience, clock = Patience(Services(outage_seconds=10)), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr("streams.outages.time", clock)

    def fail_at(second, task):
        clock.monotonic = lambda: second
        with patience.attempt(task):
            raise OutageError

    fail_at(0, "large")
    fail_at(1, "small")
    with patience.attempt("small"):
        pass
    fail_at(12, "small")
    with pytest.raises(OutageError):
        fail_at(12, "large")


@pytest.mark.parametrize(
    ("polling", "lease", "complaint"),
    [
        (False, {"offset": 9}, "out of its group"),
        (True, {"offset": 4}, "partition 0, has had unread messages and no progress"),
        (True, {"offset": 9}, None),
        (True, {"offset": 4, "paused": True}, None),
        (True, {"offset": 4, "working": True}, None),
    ],
)
def test_the_watchdog(polling, lease, complaint):
    async def ends(_topic):
        return [9]

    lease = SimpleNamespace(
        **{"paused": False, "working": False, "role": SimpleNamespace(reads="days")} | lease
    )
    leases = SimpleNamespace(held={TP("days", 0): lease}, polls=0, drop_lost=lambda: None)
    context = SimpleNamespace(services=Services(outage_seconds=10), kafka=SimpleNamespace(ends=ends))
    watchdog = keeper.Keeper(context, leases)

    async def watch_for_a_minute():
        for _ in range(30):
            leases.polls += polling
            await watchdog._watch()

    if complaint:
        with pytest.raises(MobtreeError, match=complaint):
            asyncio.run(watch_for_a_minute())
    else:
        asyncio.run(watch_for_a_minute())
