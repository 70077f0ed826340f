"""What the webhook and Alertmanager have in common: the watch on alerts, turns among workers, and retries."""

from __future__ import annotations

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

import aiohttp
import msgspec

from mobtree_stream.errors import MobtreeError
from streams.kafka_errors import explained
from streams.ops.feed import Feed
from streams.ops.incidents import Incident, incidents
from streams.ops.metrics import DELIVERIES
from streams.store import Store

if TYPE_CHECKING:
    from streams.worker import Worker

_ROUND_SECONDS = 1.0
_POST_SECONDS = 10
_TURN_SECONDS = 20  # longer than a POST; if its sender dies, another takes over after this
_LONGEST_WAIT_SECONDS = 60
_log = logging.getLogger(__name__)


class Sender(ABC):
    """Any number of workers may run one. They take turns through keys in Redis that expire."""

    name: ClassVar[str]
    store: Store
    namespace: str
    _session: aiohttp.ClientSession

    def __init__(self, url: str, token: str | None) -> None:
        self.url = url
        self._headers = {"Content-Type": "application/json", "User-Agent": "mobtree"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"
        self._failures: Counter[str] = Counter()  # in a row, by turn
        for outcome in ("delivered", "failed"):
            DELIVERIES.labels(self.name, outcome)

    async def run(self, worker: Worker) -> None:
        context = worker.context
        self.store, self.namespace = context.store, context.services.namespace
        feed = Feed(context.kafka, "alerts")
        connector = aiohttp.TCPConnector(force_close=True)  # posts are too rare for a connection to last
        timeout = aiohttp.ClientTimeout(total=_POST_SECONDS)
        async with aiohttp.ClientSession(connector=connector, timeout=timeout) as self._session:
            while True:
                # The keeper reports an outage of Kafka or Redis, and decides when it has lasted too long.
                with suppress(MobtreeError), explained(context.services):
                    await self.send_due(incidents(await feed.read()), time.time())
                await asyncio.sleep(_ROUND_SECONDS)

    @abstractmethod
    async def send_due(self, known: list[Incident], now: float) -> None: ...

    def take_turn(self, turn: str) -> bool:
        return bool(self.store.ask("SET", turn, 1, "NX", "EX", _TURN_SECONDS))

    async def post(self, turn: str, body: object, headers: dict[str, str] | None = None) -> bool:
        """Whether it was taken. If not, no worker gets the turn until the wait for a retry is over."""
        fault = await self._fault_of_post(msgspec.json.encode(body), self._headers | (headers or {}))
        DELIVERIES.labels(self.name, "failed" if fault else "delivered").inc()
        if not fault:
            del self._failures[turn]
            return True
        wait = min(2 ** self._failures[turn], _LONGEST_WAIT_SECONDS)
        self._failures[turn] += 1
        _log.warning("--%s did not take an alert: %s. Trying again in %d s.", self.name, fault, wait)
        self.store.ask("EXPIRE", turn, wait)
        return False

    async def _fault_of_post(self, body: bytes, headers: dict[str, str]) -> str | None:
        """The client's own messages quote the URL, which may hold a key."""
        try:
            # A redirect would turn the POST into a GET, or take the alert to another host.
            async with self._session.post(
                self.url, data=body, headers=headers, allow_redirects=False
            ) as reply:
                return None if 200 <= reply.status < 300 else f"it answered {reply.status}"
        except TimeoutError:
            return f"it did not answer in {_POST_SECONDS} s"
        except aiohttp.ClientConnectorCertificateError:
            return "its certificate is not trusted; name the authority's file in SSL_CERT_FILE"
        except (aiohttp.ClientError, ValueError) as error:
            return f"the connection failed ({type(error).__name__})"
