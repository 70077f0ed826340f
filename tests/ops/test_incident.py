"""A real leak, from its audit to every place where an operator hears of it, and back to quiet."""

import subprocess
from contextlib import ExitStack

import polars as pl
import pytest
import yaml

from mobtree_stream.simulate import simulate
from tests.live import ROOT, until
from tests.ops.tools import (
    address_of,
    fetch,
    free_port,
    metric,
    overflow,
    program,
    receiver,
    served,
    texts,
)


def prometheus_config(target):
    """The shipped one, but quicker and for this worker."""
    config = yaml.safe_load((ROOT / "deploy/prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "3s", "evaluation_interval": "1s"}
    config["rule_files"] = [str(ROOT / "deploy/prometheus" / name) for name in config["rule_files"]]
    (job,) = config["scrape_configs"]
    job["static_configs"] = [{"targets": [target]}]
    del job["authorization"]
    return config


@pytest.mark.timeout(900)
def test_a_leak_fires_and_resolves_everywhere(live, page, tmp_path):
    dates = list(simulate(800, 14))
    for number, week in enumerate((dates[:7], dates[7:])):
        pl.concat(week).write_csv(tmp_path / f"week{number}.csv")
    failures, quiet = iter([500, 0]), {"route": {"receiver": "none"}, "receivers": [{"name": "none"}]}

    with ExitStack() as stack:
        hook = stack.enter_context(receiver(lambda _body: next(failures, 200)))
        manager = stack.enter_context(
            served(
                "prometheus-alertmanager", tmp_path, quiet, "--storage.path=am", "--cluster.listen-address="
            )
        )
        live.set(port=free_port(), webhook=hook.url, alertmanager=manager, audit_every_days=7, shards=2)
        worker = live.worker()
        url = address_of(worker)
        config = prometheus_config(url.removeprefix("http://"))
        prometheus = stack.enter_context(served("prometheus", tmp_path, config, "--storage.tsdb.path=tsdb"))

        def ruled():
            alerts = fetch(f"{prometheus}/api/v1/alerts").json["data"]["alerts"]
            return [each["labels"] for each in alerts if each["labels"]["alertname"] == "MobtreeLeak"]

        def managed():
            return fetch(f"{manager}/api/v2/alerts").json

        page.get(url)
        page.execute_script(
            "window.loadedOnce = true; document.querySelector('#pipeline details').open = true"
        )
        assert "No alert is firing" in texts(page, "#alerts")[0]
        assert "There is no release" in texts(page, "#routines")[0]

        live.run("publish", "week0.csv")
        live.run("flush")
        (leak,) = live.tail("alerts")
        (shown,) = until(lambda: texts(page, ".firing"))
        assert leak["message"] in shown
        until(lambda: "would leak" in texts(page, "#verdict")[0])
        (release,) = until(lambda: fetch(f"{url}/api/releases").json)
        assert [release] == live.tail("releases")
        assert len(until(lambda: texts(page, "#routines article"))) == len(release["clusters"]) > 1
        assert page.execute_script("return document.querySelector('#pipeline details').open")
        assert overflow(page, 360) == overflow(page, 1280) == 0

        assert until(ruled)[0]["subject"] == "counts"
        (active,) = until(managed)
        assert active["labels"]["incident"] == leak["id"]
        assert active["annotations"]["summary"] == leak["message"]
        until(lambda: "The webhook took" in worker.log.read_text())
        assert [post.status for post in hook.posts] == [500, 0, 200]
        assert hook.posts[-1].body == leak | {"namespace": live.services.namespace}

        metrics = until(lambda: "audit_gap" in (text := fetch(f"{url}/metrics").text) and text)
        subprocess.run([program("promtool"), "check", "metrics"], input=metrics, text=True, check=True)
        assert metric(metrics, "mobtree_events_received_total") == sum(map(len, dates[:7]))
        assert metric(metrics, "mobtree_release_routines") == len(release["clusters"])
        low = metric(metrics, "mobtree_audit_gap", subject="counts", gap="recovery", bound="low")
        assert low == leak["recovery_gap"]["low"]
        assert metric(metrics, "mobtree_worker_alert_posts_total", receiver="webhook", outcome="failed") == 2

        # The remedy is a restart with safer rules. The alert must neither end nor repeat with it.
        worker.terminate()
        assert worker.wait() == 0
        until(lambda: page.find_element("id", "stale").is_displayed())
        address_of(live.worker("--resolution", 1))
        until(lambda: not page.find_element("id", "stale").is_displayed())
        assert ruled()
        assert managed()
        live.run("publish", "week1.csv")
        live.run("flush")

        (shown,) = until(lambda: texts(page, ".resolved"))
        assert "No leak was found" in shown
        assert texts(page, ".firing") == []
        assert page.execute_script("return window.loadedOnce")
        until(lambda: not ruled() and not managed() and len(hook.posts) > 3)
        assert [(post.body["id"], post.body["state"]) for post in hook.posts[3:]] == [
            (leak["id"], "resolved")
        ]
        assert fetch(f"{url}/api/alerts").json == live.tail("alerts")
        assert fetch(f"{url}/api/alerts?state=firing").json == []
        audits = live.tail("audits")
        until(lambda: fetch(f"{url}/api/audits").json == audits)
        assert fetch(f"{url}/api/audits?limit=1").json == audits[-1:]
