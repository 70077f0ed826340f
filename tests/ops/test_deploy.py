"""The files under deploy/, checked with their own tools where that needs no container."""

import dataclasses
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import yaml

from mobtree_stream.settings import Settings
from streams.ops.incidents import NAMES
from streams.services import Services
from tests.live import ROOT, until
from tests.ops.tools import address_of, fetch, program

DEPLOY = ROOT / "deploy"
VARIABLES = {
    f"MOBTREE_{field.name.upper()}" for kind in (Settings, Services) for field in dataclasses.fields(kind)
}


def loaded(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def test_the_rules_pass_their_unit_tests():
    subprocess.run([program("promtool"), "test", "rules", DEPLOY / "prometheus/rules_test.yml"], check=True)


def test_each_alert_has_a_unit_test_and_a_runbook_entry():
    rules = [rule for rule in loaded("prometheus/rules.yml")["groups"][0]["rules"] if "alert" in rule]
    cases = [
        case for test in loaded("prometheus/rules_test.yml")["tests"] for case in test["alert_rule_test"]
    ]
    entries = set(re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE))
    assert (
        {rule["alert"] for rule in rules}
        == {case["alertname"] for case in cases if case["exp_alerts"]}
        == entries
    )
    assert set(NAMES.values()) <= entries
    for rule in rules:
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{rule['alert'].lower()}"


def test_compose_accepts_its_file_and_publishes_on_loopback_only():
    plugin = shutil.which("docker") and not subprocess.run(["docker", "compose", "version"]).returncode
    compose = ["docker", "compose"] if plugin else [program("docker-compose")]
    subprocess.run([*compose, "config", "--quiet"], cwd=ROOT, check=True)
    services = loaded("../docker-compose.yml")["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}
    (job,) = loaded("prometheus/prometheus.yml")["scrape_configs"]
    worker = services["worker"]["environment"]
    assert job["static_configs"] == [{"targets": [f"worker:{worker['MOBTREE_PORT']}"]}]
    assert job["authorization"] == {"credentials_file": worker["MOBTREE_OPS_TOKEN_FILE"]}


def test_the_image_is_given_what_it_copies_and_runs_as_the_pods_user():
    steps = (DEPLOY / "Dockerfile").read_text()
    copied = {name for line in re.findall(r"^COPY (\w.*) \S+$", steps, re.MULTILINE) for name in line.split()}
    assert copied == set(re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))
    assert all((ROOT / name).exists() for name in copied)
    deployment = next(yaml.safe_load_all((DEPLOY / "kubernetes/workers.yaml").read_text()))
    user = deployment["spec"]["template"]["spec"]["securityContext"]["runAsUser"]
    assert re.findall(r"^USER (\d+)", steps, re.MULTILINE) == [str(user)] != ["0"]


def test_the_manifests_name_only_settings_that_exist():
    text = "".join(path.read_text() for path in (ROOT / "docker-compose.yml", *DEPLOY.glob("kubernetes/*")))
    assert set(re.findall(r"MOBTREE_\w+", text)) - VARIABLES == {"MOBTREE_OPS_TOKEN_FILE"}


@pytest.mark.timeout(900)
def test_live_shows_routines_and_an_alert_and_leaves_nothing_behind(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setenv("MOBTREE_NAMESPACE", "the-users-own")
    command = [
        sys.executable,
        DEPLOY / "live",
        "--port",
        "0",
        "--users",
        "800",
        "--days",
        "9",
        "--pace",
        "0.1",
    ]
    with (tmp_path / "log").open("wb") as log, subprocess.Popen(command, stderr=log) as process:
        process.log = tmp_path / "log"
        try:
            url = address_of(process)
            until(lambda: fetch(f"{url}/api/releases").json and fetch(f"{url}/api/alerts").json, 600)
            assert "the-users-own" not in fetch(url).text
            started = [
                each
                for each in psutil.process_iter(["cwd", "name"])
                if str(scratch) in (each.info["cwd"] or "")
            ]
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    assert {"java", "redis-server"} <= {each.info["name"] for each in started}
    until(lambda: not any(map(alive, started)))
    assert not list(scratch.glob("mobtree-live-*"))


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
