"""The ops server: a live page, probes, metrics and JSON. It changes nothing."""

from __future__ import annotations

import asyncio
import base64
import hmac
import logging
import os
from collections.abc import Sequence
from importlib import resources
from typing import TYPE_CHECKING

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from mobtree_stream.errors import MobtreeError
from streams.ops.access import is_loopback
from streams.ops.feed import Entry
from streams.ops.metrics import Metrics
from streams.ops.page import render_page
from streams.ops.view import Viewer

if TYPE_CHECKING:
    from streams.worker import Worker

_PROBES = ("/healthz", "/readyz")  # they say yes or no and nothing more, so they need no token
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
}
_log = logging.getLogger(__name__)


async def serve(worker: Worker, token: str | None) -> None:
    services, routes = worker.context.services, _Routes(worker)
    app = web.Application(middlewares=[guard(token)])
    app.add_routes(
        [
            web.get("/", routes.page),
            web.get("/live.js", routes.script),
            web.get("/healthz", routes.healthy),
            web.get("/readyz", routes.ready),
            web.get("/metrics", routes.metrics),
            web.get("/api/status", routes.status),
            web.get("/api/releases", routes.releases),
            web.get("/api/audits", routes.audits),
            web.get("/api/alerts", routes.alerts),
        ]
    )
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, services.host, services.port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise MobtreeError(
                f"The ops server cannot listen on {services.host}, port {services.port}: {cause}. "
                "Set another --port or --host."
            ) from None
        host, port = runner.addresses[0][:2]
        _log.info("The ops page is at http://%s:%d/", f"[{host}]" if ":" in host else host, port)
        await asyncio.Event().wait()
    finally:
        routes.viewer.close()
        await runner.cleanup()


def guard(token: str | None) -> Middleware:
    """Admits a request or not, and turns a failure into an answer."""

    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in _PROBES:
            _admit(request, token)
        try:
            response = await handler(request)
        except MobtreeError as error:
            response = web.Response(status=503, text=f"{error}\n")
        except web.HTTPException:
            raise
        except Exception:
            _log.exception("The ops server could not answer, which is a bug.")
            response = web.Response(status=500, text="This is a bug. The worker's log has the place.\n")
        response.headers.update(_HEADERS)
        return response

    return guarded


def _admit(request: web.Request, token: str | None) -> None:
    if token is None:
        # A web page could point its own name at loopback, and read the answers through the operator's browser.
        host = (
            request.host[1:].partition("]")[0] if request.host[:1] == "[" else request.host.partition(":")[0]
        )
        if not is_loopback(host):
            raise web.HTTPForbidden(text="Ask for 127.0.0.1 or localhost, or set MOBTREE_OPS_TOKEN.\n")
    elif not hmac.compare_digest(_offered(request), token.encode(errors="surrogateescape")):
        raise web.HTTPUnauthorized(
            text="Give MOBTREE_OPS_TOKEN as a bearer token, or as the password of any user name.\n",
            headers={"WWW-Authenticate": 'Basic realm="mobtree", charset="UTF-8"'},
        )


def _offered(request: web.Request) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            return base64.b64decode(value).partition(b":")[2]
        return value.strip().encode(errors="surrogateescape") if scheme.lower() == "bearer" else b""
    except ValueError:
        return b""


class _Routes:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._context = worker, worker.context
        self.viewer = Viewer(worker.context)

    async def page(self, request: web.Request) -> web.Response:
        view, namespace = await self.viewer.view(), self._context.services.namespace
        # Drawing the routines takes a while, in which the agents must go on.
        page = await asyncio.to_thread(render_page, namespace, view, request.query.get("have"))
        return web.Response(text=page, content_type="text/html")

    async def script(self, _request: web.Request) -> web.Response:
        text = resources.files(__package__).joinpath("live.js").read_text(encoding="utf-8")
        return web.Response(text=text, content_type="text/javascript")

    async def healthy(self, _request: web.Request) -> web.Response:
        """The event loop runs. A worker that is stuck in any other way exits by itself."""
        return web.Response(text="ok\n")

    async def ready(self, _request: web.Request) -> web.Response:
        if not self._worker.app.consumer_generation_id:
            return web.Response(status=503, text="not ready: joining the consumer group\n")
        try:
            await self.viewer.view()
        except MobtreeError:
            return web.Response(status=503, text="not ready: Kafka or Redis does not answer\n")
        return web.Response(text="ok\n")

    async def metrics(self, _request: web.Request) -> web.Response:
        try:
            view = await self.viewer.view()
        except MobtreeError:
            view = None
        names = [lease.role.name for lease in self._worker.leases.held.values()]
        held = {role.name: names.count(role.name) for role in self._worker.roles}
        metrics = Metrics(self._context.services.namespace, self._context.settings, view, held)
        return web.Response(body=generate_latest(metrics), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    async def status(self, _request: web.Request) -> web.Response:
        return _json((await self.viewer.view()).status)

    async def releases(self, request: web.Request) -> web.Response:
        return _latest((await self.viewer.view()).releases, request)

    async def audits(self, request: web.Request) -> web.Response:
        return _latest((await self.viewer.view()).audits, request)

    async def alerts(self, request: web.Request) -> web.Response:
        if request.query.get("state", "firing") != "firing":
            raise web.HTTPBadRequest(text="state can only be firing. Leave it out for all alerts.\n")
        view = await self.viewer.view()
        return _latest(
            [each.last for each in view.firing] if "state" in request.query else view.alerts, request
        )


def _latest(entries: Sequence[Entry], request: web.Request) -> web.Response:
    try:
        limit = int(request.query.get("limit", len(entries) + 1))
    except ValueError:
        limit = 0
    if limit < 1:
        raise web.HTTPBadRequest(text="limit must be a whole number from 1 up.\n")
    return _json([msgspec.Raw(entry.value) for entry in entries[-limit:]])


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")
