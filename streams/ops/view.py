"""What the ops server knows. It looks only when asked, and once a second at most, however many ask."""

from __future__ import annotations

import asyncio
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mobtree_stream.errors import MobtreeError
from streams.kafka_errors import explained
from streams.ops.feed import Entry, Feed
from streams.ops.incidents import Incident, incidents, recent_gaps
from streams.services import OutageError
from streams.status import Snapshot, snapshot

if TYPE_CHECKING:
    from streams.agents.role import Context

RELEASES_KEPT, AUDITS_KEPT = 104, 800
_FRESH_SECONDS = 1.0
_WAIT_SECONDS = 5  # half the time that Prometheus gives a scrape


@dataclass(frozen=True)
class View:
    """The whole namespace, and not just this worker's share of it."""

    at: float  # seconds since the epoch, as is `founded`
    founded: float
    snapshot: Snapshot
    status: dict[str, Any]  # as `mobtree status --json` prints it
    releases: list[Entry]
    audits: list[Entry]
    alerts: list[Entry]
    edition: str  # changes whenever the releases or audits do

    @property
    def firing(self) -> list[Incident]:
        return [incident for incident in incidents(self.alerts) if not incident.ended(self.at)]


class Viewer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._releases = Feed(context.kafka, "releases", RELEASES_KEPT)
        self._audits = Feed(context.kafka, "audits", AUDITS_KEPT)
        self._alerts = Feed(context.kafka, "alerts")
        self._founded = 0.0
        self._looking: asyncio.Task[View | MobtreeError] | None = None
        self._looked = 0.0

    async def view(self) -> View:
        """Raises a `MobtreeError` if Kafka or Redis does not answer soon."""
        if not self._looking or (self._looking.done() and time.monotonic() - self._looked > _FRESH_SECONDS):
            self._looking = asyncio.create_task(self._look())
        # The look goes on if we give up: cancelling it would disturb the clients that the agents use too.
        done, _ = await asyncio.wait([self._looking], timeout=_WAIT_SECONDS)
        found = done.pop().result() if done else OutageError(f"Kafka has not answered for {_WAIT_SECONDS} s.")
        if isinstance(found, MobtreeError):
            raise found
        return found

    def close(self) -> None:
        if self._looking:
            self._looking.cancel()

    async def _look(self) -> View | MobtreeError:
        kafka = self._context.kafka
        try:
            with explained(kafka.services):
                if not self._founded:
                    async for _, records in kafka.read("ledger", {0: range(1)}):
                        self._founded = records[0].timestamp / 1000
                now = await snapshot(kafka, self._context.store)
                # In the reverse of the order in which they are written, so no audit is seen without the rest.
                audits, alerts = await self._audits.read(), await self._alerts.read()
                releases = await self._releases.read()
        except MobtreeError as error:
            return error
        finally:
            self._looked = time.monotonic()
        edition = f"{int(self._founded)}-{self._releases.offset}-{self._audits.offset}"
        status = now.to_json(recent_gaps(alerts, time.time()))
        return View(time.time(), self._founded, now, status, releases, audits, alerts, edition)
