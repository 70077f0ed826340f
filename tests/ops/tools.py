"""An operator's surroundings, all on loopback: a browser, Prometheus, Alertmanager and a webhook."""

import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from prometheus_client.parser import text_string_to_metric_families
from selenium import webdriver

from streams.kafka import Output
from streams.topics import ensure_topics
from tests.live import until

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Answer(NamedTuple):
    status: int  # 0 if nothing listens
    text: str

    @property
    def json(self):
        assert self.status == 200, self.text
        return json.loads(self.text)


def get(url, method="GET", **headers):
    try:
        with _DIRECT.open(urllib.request.Request(url, headers=headers, method=method), timeout=60) as reply:
            return Answer(reply.status, reply.read().decode())
    except urllib.error.HTTPError as refusal:
        with refusal:
            return Answer(refusal.code, refusal.read().decode())
    except OSError:
        return Answer(0, "")


def fetch(url, **headers):
    """Waits out the 503 of a server that is starting, or starved by other tests."""
    return until(lambda: (answer := get(url, **headers)).status not in (0, 503) and answer)


def address_of(process):
    """The URL of an ops server, without its last slash, once it is ready."""

    def logged():
        assert process.poll() is None, process.log.read_text()
        return re.search(r"The ops page is at (http://[\d.:]+)/", process.log.read_text())

    url = until(logged, 200)[1]
    fetch(f"{url}/readyz")
    return url


def metric(text, name, **labels):
    """The value of the one sample that matches, or None."""
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = [each.value for each in samples if each.name == name and labels.items() <= each.labels.items()]
    assert len(values) <= 1
    return values[0] if values else None


def alert(name, state="firing", **fields):
    return {"id": name, "state": state, "kind": "leak", "subject": "counts", "message": f"{name}."} | fields


def raise_alerts(live, *alerts):
    async def send(kafka):
        await ensure_topics(kafka, ["alerts"])
        await kafka.send(Output("alerts", 0, json.dumps(each).encode()) for each in alerts)

    live.with_kafka(send)


def program(name):
    path = shutil.which(name)
    assert path, f"{name} is not installed; run deploy/prerequisites"
    return path


def free_port():
    """Below the range of outgoing connections, one of which could take it before the server does."""
    while True:
        with (
            suppress(OSError),
            socket.create_server(("127.0.0.1", 10_000 + secrets.randbelow(5000))) as probe,
        ):
            return probe.getsockname()[1]


class Post(NamedTuple):
    path: str
    headers: dict
    body: object
    status: int


@contextmanager
def receiver(answer=lambda _body: 200):
    """A server with its `url` and the `posts` that it has had. `answer` gives a status, or 0 to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = answer(body)
            server.posts.append(Post(self.path, dict(self.headers), body, status))
            if status:
                self.send_response(status)
                self.send_header("Location", "/moved")
                self.end_headers()

        def log_message(self, *_arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.posts = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def served(name, folder, config, *flags):
    """Prometheus or Alertmanager, with its data in `folder`. Gives its URL."""
    address, path = f"127.0.0.1:{free_port()}", folder / f"{name}.yml"
    path.write_text(json.dumps(config))
    command = [program(name), f"--config.file={path}", f"--web.listen-address={address}", *flags]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            until(lambda: process.poll() is not None or get(f"http://{address}/-/ready").status == 200)
            assert process.poll() is None
            yield f"http://{address}"
        finally:
            process.kill()


def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in ("--headless", "--disable-gpu", "--no-proxy-server", "--disable-component-update"):
        options.add_argument(flag)
    options.add_argument("--disable-background-networking")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def texts(page, selector):
    """In one step, as the page may replace its parts at any moment."""
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)", selector
    )


def overflow(page, width):
    """How far the page, with all its details open, is wider than a window of this width."""
    size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
    page.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    return page.execute_script(
        "document.querySelectorAll('details').forEach(details => details.open = true);"
        "return document.documentElement.scrollWidth - document.documentElement.clientWidth"
    )
