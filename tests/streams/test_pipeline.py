"""Check-ins through real Kafka and Redis."""

import json
import socket
import time

import msgpack
import pytest

from mobtree_stream.settings import Settings
from tests.events import TOKYO, event, random_events
from tests.live import by_date_and_user, json_lines, until
from tests.reference import reference_days
from tests.timing.log import day_of_events


def test_stream_and_file_give_the_same_days_releases_and_counts(live):
    live.run("simulate", "--users", 300, "--days", 17, "--out", "city.csv")
    with (live.folder / "city.csv").open("a") as file:
        file.write((live.folder / "city.csv").read_text().splitlines()[1] + "\nann,never,1,1,x,y\n")
    live.run("publish", "city.csv")
    live.worker()
    status = live.json("flush")
    summary = live.json("run", "city.csv", "--out", "out", "--period-days", 7)

    assert by_date_and_user(live.tail("days")) == json_lines(live.run("encode", "city.csv").stdout)
    assert live.tail("releases") == json_lines((live.folder / "out/releases.jsonl").read_text()) != []
    assert {name: status[name] for name in summary} == summary
    assert (status["events"]["late"], status["rejects"], status["open_dates"]) == (0, {"bad_time": 1}, [])
    assert status["events"]["duplicate"] >= 1
    counts = [audit for audit in live.tail("audits") if audit["subject"] == "counts"]
    from_file = [
        audit
        for audit in json_lines((live.folder / "out/audits.jsonl").read_text())
        if audit["subject"] == "counts"
    ]
    assert counts[-1] | {"advice": []} == from_file[-1]

    audits = live.tail("audits")
    assert "Nothing was left" in live.run("flush").stdout
    assert live.tail("audits") == audits
    assert "FIRING" in live.run("status").stdout


def test_days_equal_the_reference_when_a_user_comes_through_several_partitions_and_workers(live):
    live.set(audit_every_days=0, shards=3)
    events = random_events(11)
    for partition, dump in enumerate([json.loads, lambda text: msgpack.packb(json.loads(text))]):
        live.send([dump(json.dumps(each)) for each in events[partition::2]], partition)
    live.worker("--role", "intake,tree")
    live.worker("--role", "encode", "--role", "intake", "--role", "monitor")
    status = live.json("flush")
    expected, duplicates = reference_days(events, live.env["MOBTREE_SECRET"].encode(), Settings())
    assert by_date_and_user(live.tail("days")) == expected
    assert (status["events"]["received"], status["events"]["duplicate"], status["users"]) == (
        len(events),
        duplicates,
        7,
    )


@pytest.mark.parametrize(
    ("resolution", "verdict", "alerts"), [(8, "leak", ["firing"]), (0, "no_leak_found", [])]
)
def test_a_leak_in_the_counts_raises_an_alert_and_coarse_counts_raise_none(live, resolution, verdict, alerts):
    live.set(resolution=resolution)
    live.run("simulate", "--users", 200, "--days", 7, "--kind", "dense", "--out", "city.csv")
    live.run("publish", "city.csv")
    live.worker()
    assert live.json("flush")["last_audits"]["counts"]["verdict"] == verdict
    raised = [alert for alert in live.tail("alerts") if alert["subject"] == "counts"]
    assert [alert["state"] for alert in raised] == alerts
    assert all(alert["recovery_gap"]["low"] > 0.05 for alert in raised)


def test_bad_and_late_events_are_listed_and_the_agent_lives(live):
    live.set(audit_every_days=0, shards=2)
    worker = live.worker()
    nan = event(lat=float("nan"), lon=1)
    live.send([event("a"), b"{oops", None, nan, event("b"), [event(user) for user in range(999)] + [nan]])
    assert live.json("flush")["events"] == {
        "received": 1005,
        "accepted": 1001,
        "duplicate": 0,
        "late": 0,
        "rejected": 4,
    }
    days = live.tail("days")

    live.send([event("a", "2024-03-05T15:00:00Z")], partition=2)
    assert live.caught_up()["events"]["late"] == 1
    assert [
        (each["partition"], each["offset"], each["index"], each["reason"]) for each in live.tail("rejects")
    ] == [
        (0, 1, 0, "unreadable"),
        (0, 2, 0, "empty_message"),
        (0, 3, 0, "bad_coordinates"),
        (0, 5, 999, "bad_coordinates"),
        (2, 1, 0, "late"),
    ]
    assert live.tail("days") == days
    worker.terminate()
    assert worker.wait(30) == 0


def test_a_late_event_is_no_part_of_the_counts_audit(live):
    live.set(partitions=1, shards=1, audit_every_days=366)
    on_time = [event(user, f"2024-03-0{day}T03:00:00Z", **TOKYO) for day in (1, 4) for user in range(3)]
    live.send([*on_time, event("late", "2024-03-01T03:00:00Z", **TOKYO), on_time[-1]])
    live.worker()
    status = live.json("flush")
    assert (status["events"]["late"], status["last_audits"]["counts"]["users"]) == (1, 3)


def test_silence_closes_a_date_once(live):
    live.set(audit_every_days=0, shards=2, idle_close_hours=2 / 3600)
    live.send([event()])
    live.worker()
    until(lambda: live.caught_up()["closed"] == "2024-03-05")
    assert len(live.tail("days")) == 1
    assert live.json("flush")["releases"] == {"published": 0, "withheld": 1}


def test_empty_partitions_follow_a_busy_one(live):
    live.set(audit_every_days=0, shards=2, idle_minutes=0.01)
    live.worker()
    days = iter(range(300))
    until(lambda: live.send(day_of_events(next(days))) or live.caught_up()["closed"])
    assert live.caught_up()["events"]["late"] == 0


def test_a_partition_far_ahead_waits_for_the_others_and_nothing_is_late(live):
    live.set(audit_every_days=0, shards=2, partitions=2, period_days=366)
    live.send([day_of_events(day) for day in range(200, 300)], partition=0)
    live.send(
        [each | {"note": "x" * 20_000} for day in range(300) for each in day_of_events(day, users=4)[1:]],
        partition=1,
    )
    live.worker()
    status = live.json("flush")
    assert (status["events"]["late"], status["days"]["encoded"]) == (0, 1000)


def test_flush_refuses_a_date_that_is_not_over_by_the_workers_grace(live):
    live.set(audit_every_days=0, shards=1)
    live.send([event(time=time.time() - 3 * 86_400)])
    live.worker("--grace-hours", 168)
    assert "--force" in live.run("flush", code=1).stderr
    assert live.tail("days") == []
    live.run("flush", "--force")
    assert len(live.tail("days")) == 1


def test_publish_reads_a_file_under_its_own_zone_settings(live):
    live.set(audit_every_days=0, shards=1)
    (live.folder / "in.csv").write_text("user,time,place\nann,2024-03-05 23:30:00.25,cafe\nbob,,cafe\n")
    zone = ["--timezone", "Asia/Tokyo", "--naive-times", "utc"]
    assert "in.csv line 3" in live.run("publish", "in.csv", *zone).stderr
    live.worker()
    assert live.json("flush")["rejects"] == {"no_time": 1}
    assert live.tail("days") == json_lines(live.run("encode", "in.csv", *zone).stdout) != []


@pytest.mark.parametrize(
    ("service", "commands"),
    [
        ("kafka", ["worker", "publish in.csv", "flush", "tail days", "status"]),
        ("redis", ["worker", "flush", "status"]),
    ],
)
def test_an_unreachable_service_is_one_line_that_names_the_setting(live, service, commands):
    (live.folder / "in.csv").write_text("user,time,place,tz\nann,1709625600,cafe,UTC\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        live.set(**{service: address if service == "kafka" else f"redis://:hunter2@{address}"})
        for command in commands:
            (line,) = live.run(*command.split(), code=1).stderr.splitlines()
            assert f"--{service}" in line
            assert "hunter2" not in line


def test_publish_refuses_a_file_with_no_valid_event(live):
    (live.folder / "in.csv").write_text("user,time,lat,lon\nann,1709625600,139.7,35.7\n")
    assert "swapped" in live.run("publish", "in.csv", code=2).stderr


def test_an_erasure_covers_rejected_events_that_a_replay_accepts(live):
    live.set(shards=1)
    live.send([{"user": user, "time": 1709625600, "place": 1} for user in ("ann", "bob")])
    live.worker()
    assert live.caught_up()["rejects"] == {"no_zone": 2}
    live.run("forget", "ann")
    summary = live.json("replay", "--timezone", "UTC", "--out", "out")
    assert (summary["users"], summary["rejects"]) == (1, {"erased": 1})


def test_a_worker_does_not_start_without_a_secret(live):
    live.set(secret="")
    assert "MOBTREE_SECRET" in live.run("worker", code=2).stderr
