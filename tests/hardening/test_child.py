"""Audits run in a child process, and whatever happens to it, the worker goes on."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from mobtree_stream.errors import InputError
from streams.child import Child, ChildError
from streams.services import OutageError, Services
from streams.store import FencedError
from tests.hardening.helpers import on, stop
from tests.live import ROOT, until


async def misbehave(how):
    if how == "hoard":
        hoard = b"x" * 400 * 2**20
        time.sleep(len(hoard))
    if how == "dawdle":
        print(os.getpid(), flush=True)
        time.sleep(600)
    if how in ("SIGKILL", "SIGTERM"):
        os.kill(os.getpid(), signal.Signals[how])
    if isinstance(how, Exception):
        raise how
    return "done"


def call(how, wanted=lambda: True, **limits):
    async def once():
        child = Child(Services(**limits))
        try:
            return await child.call(misbehave, how, wanted=wanted)
        finally:
            child.stop()

    return asyncio.run(once())


@pytest.mark.parametrize(
    ("how", "limits", "told"),
    [
        ("hoard", {"audit_memory_mb": 300}, "raise --audit-memory-mb"),
        ("dawdle", {"audit_minutes": 0.01}, "raise --audit-minutes"),
        ("SIGKILL", {}, "was killed"),
        (KeyError("canary"), {}, "^It crashed with KeyError; the worker's log has the place.$"),
        (InputError("Set it right."), {}, "Set it right"),
    ],
)
def test_work_that_crashes_or_overruns_is_a_child_error(how, limits, told, capfd):
    with pytest.raises(ChildError, match=told):
        call(how, **limits)
    log = capfd.readouterr().err
    assert "canary" not in log
    assert ("in misbehave" in log) == ("crashed" in told)


def test_an_outage_a_takeover_and_a_shutdown_are_no_failure_of_the_audit():
    with pytest.raises(OutageError):
        call(OutageError())
    with pytest.raises(FencedError):
        call("dawdle", wanted=lambda: False)
    assert call("SIGTERM") == "done"


def test_a_child_does_not_outlive_a_killed_worker():
    script = "from tests.hardening.test_child import call; call('dawdle')"
    with subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE) as worker:
        child = psutil.Process(int(worker.stdout.readline()))
        worker.kill()
    until(lambda: not psutil.pid_exists(child.pid) or child.status() == psutil.STATUS_ZOMBIE)


def test_an_audit_that_overruns_raises_its_own_alert_once_and_the_next_that_finishes_resolves_it(live):
    live.set(partitions=1, shards=1)

    def day_with(day, *limits):
        worker = live.worker(*limits)
        live.send([on(day)])
        audit = live.json("flush")["last_audits"]["counts"]
        stop(worker)
        alerts = [json.loads(value) for value in live.with_kafka(lambda kafka: kafka.values("alerts"))]
        return audit, [(each["kind"], each["state"]) for each in alerts if each["subject"] == "counts"]

    audit, alerts = day_with(4, "--audit-minutes", 0.001)
    assert (audit["verdict"], alerts) == ("not_assessed", [("audit_failed", "firing")])
    assert "--audit-minutes" in audit["reason"]
    audit, alerts = day_with(5, "--audit-memory-mb", 1)
    assert (audit["end"], alerts) == ("2024-03-05", [("audit_failed", "firing")])
    assert day_with(6)[1] == [("audit_failed", "firing"), ("audit_failed", "resolved")]


def test_an_audit_survives_a_rebalance_while_intake_goes_on(live):
    live.set(partitions=1, shards=1)
    worker = live.worker()
    live.send([on(4), on(7)])
    (child,) = until(
        lambda: [
            each for each in psutil.Process(worker.pid).children() if "spawn_main" in " ".join(each.cmdline())
        ]
    )
    child.suspend()  # it stands for an audit that takes long
    monitor, intake = (f"{live.services.namespace}:{role}:0" for role in ("monitor", "intake"))
    epochs = [live.redis.hget(key, "epoch") for key in (monitor, intake)]
    live.worker("--role", "intake")
    until(lambda: live.redis.hget(intake, "epoch") != epochs[1])
    live.send([on(7, range(3, 9))])
    until(lambda: live.redis.hget(intake, "offset") == b"3")
    child.resume()
    assert not live.caught_up()["last_audits"]["counts"]["failed"]
    assert live.redis.hget(monitor, "epoch") == epochs[0]
