import csv
import json
import subprocess
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

import h3
import pytest

from mobtree_stream.settings import Settings
from tests.events import SECRET, random_events
from tests.live import MOBTREE, json_lines
from tests.reference import reference_days

ONE = "user,time,place,tz\nann,2024-03-05T08:40:00Z,cafe,UTC\n"


def written(name, text):
    Path(name).write_text(text)
    return name


def test_run_prints_routines_and_a_verdict_and_writes_its_folder(mobtree):
    mobtree("simulate", "--users", 300, "--days", 14, "--out", "city.csv.gz")
    done = mobtree("run", "city.csv.gz", "--out", "out")
    (release,) = json_lines(Path("out/releases.jsonl").read_text())
    assert len(release["clusters"]) > 4
    assert all(cluster["label"] in done.out for cluster in release["clusters"])
    assert "Verdict:" in done.out
    audits = json_lines(Path("out/audits.jsonl").read_text())
    assert sorted((audit["subject"], audit["verdict"]) for audit in audits) == [
        ("counts", "leak"),
        ("counts", "leak"),
        ("release", "no_leak_found"),
    ]
    assert [alert["state"] for alert in json_lines(Path("out/alerts.jsonl").read_text())] == ["firing"]
    assert json.loads(Path("out/summary.json").read_text())["releases"] == {"published": 1, "withheld": 0}
    assert Path("out/report.html").read_text().count("<svg") > len(release["clusters"])
    rows = list(csv.DictReader(Path("out/releases.csv").read_text().splitlines()))
    assert {int(row["cluster"]) for row in rows} == {cluster["id"] for cluster in release["clusters"]}

    weekly = mobtree(
        "run", "city.csv.gz", "--out", "out", "--period-days", 7, "--audit-every-days", 0, "--json"
    )
    assert sum(json.loads(weekly.out)["releases"].values()) == 2


def test_nine_users_get_no_release_and_are_told_why(mobtree):
    mobtree("simulate", "--users", 9, "--days", 30, "--out", "few.jsonl")
    done = mobtree("run", "few.jsonl", "--out", "out")
    assert Path("out/releases.jsonl").read_text() == ""
    assert "No release" in done.out
    assert all(number in done.out.partition("No release")[2].splitlines()[0] for number in (" 9 ", "10"))


@pytest.mark.parametrize("name", ["<script>alert(1)<.csv", "=1+1", "[bold]x.csv"])
def test_names_of_files_and_columns_stay_text(mobtree, name):
    written(name, ONE.replace("user", "<script>") + "bob,never,cafe,UTC\n")
    done = mobtree("run", name, "--out", "out", "--columns", "user=<script>")
    assert f"{name} line 3" in done.err
    assert "<script" not in Path("out/report.html").read_text()
    assert name not in Path("out/releases.csv").read_text()


def test_encode_prints_the_reference_days_under_the_secret(mobtree, monkeypatch):
    events = random_events(5)
    written("events.jsonl", "\n".join(map(json.dumps, events)))
    assert {day["user"] for day in json_lines(mobtree("encode", "events.jsonl").out)} == set(range(7))
    monkeypatch.setenv("MOBTREE_SECRET", SECRET.decode())
    assert json_lines(mobtree("encode", "events.jsonl").out) == reference_days(events, SECRET, Settings())[0]
    named = json_lines(mobtree("encode", "events.jsonl", "--keep-ids").out)
    assert {day["user"] for day in named} == {str(event["user"]) for event in events}


def test_serial_numbers_do_not_follow_from_the_ids(mobtree):
    rows = [f"2024-03-05T{hour:02}:00:00Z,cafe,UTC" for hour in range(20)]
    printed = [
        mobtree(
            "encode", written("in.csv", "\n".join(["user,time,place,tz", *map("{},{}".format, ids, rows)]))
        ).out
        for ids in (range(20), range(19, -1, -1))
    ]
    assert printed[0] == printed[1] != ""


def test_check_accounts_for_every_row(mobtree):
    written("in.csv", ONE + "ann,2024-03-05T08:40:00Z,cafe,UTC\nbob,2099-01-01T00:00:00Z,cafe,UTC\n")
    summary = json.loads(mobtree("check", "in.csv", "--json").out)
    assert summary["events"] == {"received": 3, "accepted": 1, "duplicate": 1, "late": 0, "rejected": 1}
    assert "1 future (in.csv line 4)" in mobtree("check", "in.csv").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,time,place\nann,2024-03-05T08:40:00Z,cafe\n", "--timezone"),
        ("user,time,place\n", "no events"),
        (None, "No such file"),
    ],
)
@pytest.mark.parametrize("command", [["run", "--out", "out"], ["encode"], ["check"], ["audit"], ["evaluate"]])
def test_unusable_input_exits_with_2(mobtree, command, text, message):
    assert message in mobtree(*command, written("in.csv", text) if text else "absent.csv", code=2).err


def test_a_flag_beats_a_variable_which_beats_the_file(mobtree, monkeypatch):
    def slot(*flags):
        return next(iter(json.loads(mobtree("encode", written("in.csv", ONE), *flags).out)["slots"]))

    assert slot() == "17"
    written("mobtree.toml", "slot-minutes = 60")
    assert slot() == "8"
    monkeypatch.setenv("MOBTREE_SLOT_MINUTES", "120")
    assert slot() == "4"
    assert slot("--slot-minutes", 240) == "2"


@pytest.mark.parametrize(
    ("toml", "flags", "message"),
    [
        ("slot-minute = 60", [], "Did you mean slot-minutes?"),
        ("k = 'many'", [], "mobtree.toml: k"),
        ("k =", [], "line 1"),
        ("", ["--slot-minutes", 7], "divisor of 1440"),
        ("", ["--k", 1], "--k is 1"),
        ("", ["--timezone", "Nowhere"], "IANA"),
        ("", ["--namespace", "<script>"], "--namespace"),
    ],
)
def test_a_bad_setting_is_named(mobtree, toml, flags, message):
    written("mobtree.toml", toml + "\n")
    assert message in mobtree("check", written("in.csv", ONE), *flags, code=2).err


def test_audit_exits_by_its_verdict(mobtree):
    mobtree("simulate", "--users", 200, "--days", 7, "--kind", "dense", "--out", "city.csv")
    assert "dwell" in mobtree("audit", "city.csv", code=3).out
    assert (
        json.loads(mobtree("audit", "city.csv", "--resolution", 0, "--json").out)["verdict"]
        == "no_leak_found"
    )
    assert "Choose a --start within" in mobtree("audit", "city.csv", "--start", "2001-01-01", code=2).err
    mobtree("simulate", "--users", 3, "--days", 7, "--kind", "dense", "--out", "three.csv")
    mobtree("audit", "three.csv", "--resolution", 0, code=4)


def test_audit_takes_a_published_table_and_its_advice_passes(mobtree):
    mobtree("simulate", "--users", 400, "--days", 2, "--kind", "dense", "--out", "city.csv")
    heads = Counter()
    for row in csv.DictReader(Path("city.csv").read_text().splitlines()):
        time = datetime.fromisoformat(row["time"])
        slot = time.replace(minute=time.minute // 30 * 30, second=0)
        heads[
            h3.latlng_to_cell(float(row["lat"]), float(row["lon"]), 8), slot.strftime("%d %b %Y %H:%M")
        ] += 1
    rows = "".join(f"{cell};{time};{count}\n" for (cell, time), count in heads.items())
    written("counts.csv", "Head counts\n\nCell;Time;Count\n" + rows)
    found = json.loads(
        mobtree("audit", "city.csv", "--counts", "counts.csv", "--advise", "--json", code=3).out
    )
    rules = [
        word
        for name, value in found["advice"][0]["rules"].items()
        for word in ("--" + name.replace("_", "-"), value)
    ]
    mobtree("audit", "city.csv", *rules, "--seed", 1)


def test_evaluate_reports_every_model_and_too_few_users(mobtree):
    mobtree("simulate", "--users", 80, "--days", 21, "--out", "city.csv")
    found = json.loads(mobtree("evaluate", "city.csv", "--users", 60, "--json", "--out", "out").out)
    assert (found["users"], list(found["models"])) == (60, ["adaptive", "fixed", "mean", "kmeans", "dbscan"])
    assert json.loads(Path("out/evaluate.json").read_text()) == found
    assert "400" in mobtree("evaluate", "city.csv", "--users", 400, code=2).err


def test_standard_input_is_read_and_the_embedded_run_imports_no_service(tmp_path):
    command = [sys.executable, "-X", "importtime", MOBTREE, "run", "-", "--out", tmp_path, "--json"]
    done = subprocess.run(command, input=ONE, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["events"]["accepted"] == 1
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"faust", "aiokafka", "redis"}
