import base64
import json
import re
import socket
import subprocess
import time
import uuid

import psutil
import pytest

from tests.live import ROOT, Live, read_env, until
from tests.ops.tools import address_of, alert, fetch, get, metric, overflow, raise_alerts, texts

TOKEN = "a-token-for-this-test-only"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PRIVATE = ["/", "/metrics", "/api/status", "/api/releases", "/api/audits", "/api/alerts"]
MARKUP = "<img src=x onerror=alert(1)> --<b>bold</b> {{ 7 * 7 }}"


@pytest.fixture(scope="module")
def guarded(servers, tmp_path_factory):
    """A worker with a token and a JSON log, which has read one good event and two bad ones."""
    with Live(servers, tmp_path_factory.mktemp("guarded")) as live:
        live.set(namespace=f"test-{uuid.uuid4().hex[:8]}", ops_token=TOKEN, log_format="json", shards=2)
        good = {"user": "marked-user", "time": "2024-03-05T12:00:00+01:00", "place": "marked-place"}
        live.send([good, good | {"time": "marked-time"}, b"marked-garbage"])
        live.url = address_of(live.worker("--port", 0))
        live.caught_up()
        until(lambda: fetch(f"{live.url}/api/status", **BEARER).json["open_dates"])
        yield live


def basic(password):
    return {"Authorization": f"Basic {base64.b64encode(f'anyone:{password}'.encode()).decode()}"}


@pytest.mark.parametrize("path", PRIVATE)
def test_the_token_is_needed_and_is_enough(guarded, path):
    wrong = [{}, basic("wrong"), basic(""), {"Authorization": "Bearer é"}, {"Authorization": "Basic é="}]
    assert [get(guarded.url + path, **headers).status for headers in wrong] == [401] * len(wrong)
    assert [fetch(guarded.url + path, **headers).status for headers in (BEARER, basic(TOKEN))] == [200, 200]


def test_probes_need_no_token(guarded):
    assert fetch(f"{guarded.url}/healthz") == fetch(f"{guarded.url}/readyz") == (200, "ok\n")


def test_it_is_read_only_and_on_loopback(guarded):
    assert {
        get(guarded.url + path, verb, **BEARER).status for path in PRIVATE for verb in ("POST", "DELETE")
    } == {405}
    sockets = psutil.Process(guarded.workers[0].pid).net_connections()
    assert [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


@pytest.mark.parametrize("query", ["limit=0", "limit=-1", "limit=many", "state=asleep"])
def test_a_bad_query_is_explained(guarded, query):
    answer = fetch(f"{guarded.url}/api/alerts?{query}", **BEARER)
    assert answer.status == 400
    assert answer.text.startswith(query.partition("=")[0])


def test_status_and_metrics_give_the_account(guarded):
    status = guarded.json("status")
    until(lambda: fetch(f"{guarded.url}/api/status", **BEARER).json == status)
    metrics = until(
        lambda: "lag_messages" in (text := fetch(f"{guarded.url}/metrics", **BEARER).text) and text
    )
    assert metric(metrics, "mobtree_events_received_total") == 3
    assert metric(metrics, "mobtree_events_rejected_total", reason="bad_time") == 1
    assert metric(metrics, "mobtree_events_rejected_total", reason="future") == 0
    assert metric(metrics, "mobtree_open_dates") == 1
    assert metric(metrics, "mobtree_worker_partitions", role="intake") == 4
    # No audit has been made, and yet one is due: a day after the namespace began.
    due = metric(metrics, "mobtree_audit_due_timestamp_seconds", subject="counts")
    assert psutil.Process(guarded.workers[0].pid).create_time() - 60 < due - 86_400 < time.time()

    rules = (ROOT / "deploy/prometheus/rules.yml").read_text()
    exposed = set(re.findall(r"^mobtree_\w+", metrics, re.MULTILINE))
    unknown = set(re.findall(r"mobtree_\w+", rules)) - exposed
    assert unknown == {
        "mobtree_namespace",
        "mobtree_worker_alert_posts_total",
    }  # a label, and no receiver is set


def test_text_stays_text_in_the_browser(guarded, page):
    page.get(guarded.url.replace("//", f"//anyone:{TOKEN}@"))
    assert "Bad time" in texts(page, "#events")[0]
    raise_alerts(guarded, alert("gap:1", kind="gap", message=MARKUP + " long" + "g" * 200))
    assert MARKUP in until(lambda: texts(page, ".firing"))[0]
    assert texts(page, "#alerts img, #alerts b") == []
    assert overflow(page, 360) == 0


def test_nothing_quotes_an_event_or_the_token_and_the_log_is_json(guarded):
    shown = "".join(fetch(guarded.url + path, **BEARER).text for path in PRIVATE)
    log = guarded.workers[0].log.read_text()
    assert not re.search(f"marked-|{TOKEN}|{guarded.env['MOBTREE_SECRET']}", shown + log)
    assert {tuple(json.loads(line)) for line in log.splitlines()} == {("time", "level", "logger", "message")}


def test_a_port_that_is_taken_is_named(live):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = live.run("worker", "--port", taken.getsockname()[1], "--log-format", "json", code=1)
    last = json.loads(done.stderr.splitlines()[-1])
    assert last["level"] == "error"
    assert "already in use. Set another --port" in last["message"]


def test_an_outage_shows_and_passes(live, tmp_path):
    def redis(action):
        subprocess.run([ROOT / "deploy/services", action, tmp_path / "own", "redis"], check=True)

    redis("up")
    try:
        live.set(redis=read_env(tmp_path / "own")["MOBTREE_REDIS"], shards=2)
        url = address_of(live.worker("--port", 0, "--role", "intake"))
        # Without a token, only requests that were meant for this machine are answered.
        assert get(f"{url}/api/status", Host="rebound.example").status == 403
        assert {fetch(f"{url}/api/status", Host=host).status for host in ("localhost:1", "[::1]:1")} == {200}

        redis("down")
        until(lambda: get(f"{url}/readyz").status == 503)
        assert get(f"{url}/healthz").status == 200
        until(lambda: "Redis" in (answer := get(url)).text and answer.status == 503)
        metrics = get(f"{url}/metrics").text
        assert metric(metrics, "mobtree_worker_connected") == 0
        assert metric(metrics, "mobtree_events_received_total") is None
        redis("up")
        until(lambda: metric(get(f"{url}/metrics").text, "mobtree_worker_connected") == 1)
    finally:
        redis("down")
