"""A later version must take over a namespace that an earlier one left."""

import json

import msgspec
import pytest

from mobtree_stream.audit.alerts import Alert
from mobtree_stream.audit.result import Audit
from mobtree_stream.checkins.rejects import Reject
from mobtree_stream.days.frames import DayFrame, VisitFrame
from mobtree_stream.packing import FORMAT_VERSION, unpack
from mobtree_stream.release.release import Release
from streams.agents.tree import Notice
from tests.hardening.samples import FOLDER, carry_on, load, restore

each_format = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


@each_format
def test_every_message_opens(version):
    topics = load(FOLDER / f"{version}.msgpack.gz")["topics"]
    for topic, kind in {"visits": VisitFrame, "days": DayFrame, "periods": Notice}.items():
        assert {type(unpack(value, kind)) for values in topics[topic] for value in values} == {kind}
    for topic, kind in {"releases": Release, "audits": Audit, "alerts": Alert, "rejects": Reject}.items():
        for value in topics[topic][0]:
            again = json.loads(msgspec.json.encode(msgspec.json.decode(value, type=kind)))
            assert json.loads(value).keys() <= again.keys()


@each_format
def test_a_worker_carries_on_where_the_earlier_version_stopped(live, version):
    sample = load(FOLDER / f"{version}.msgpack.gz")
    restore(live, sample)
    status = live.json("status")
    for name in ("events", "days", "releases", "open_dates", "last_release"):
        assert status[name] == sample["status"][name]
    assert carry_on(live, sample["rest"]) == {name: sample[name] for name in ("events", "days")}
    audits = [audit for audit in live.tail("audits") if audit["subject"] == "release"]
    assert [(audit["end"], audit["failed"]) for audit in audits] == [
        ("2024-03-10", False),
        ("2024-03-14", False),
    ]
