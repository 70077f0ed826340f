"""Posts each alert to a URL until it is taken. Redis remembers which were, so a restart repeats none."""

import hashlib
import logging

from streams.ops.feed import Entry
from streams.ops.incidents import Incident
from streams.ops.sender import Sender

_log = logging.getLogger(__name__)


class Webhook(Sender):
    """An incident's changes go in order, but one that is refused holds up no other incident."""

    name = "webhook"

    def __init__(self, url: str, token: str | None) -> None:
        super().__init__(url, token)
        self._delivered: set[str] | None = None  # as far as this worker knows

    async def send_due(self, known: list[Incident], now: float) -> None:
        if self._delivered is None:
            self._delivered = self._recall(known, now)
        for incident in known:
            for alert in incident.changes:
                if alert.key not in self._delivered:
                    if not await self._deliver(alert):
                        break
                    self._delivered.add(alert.key)

    def _recall(self, known: list[Incident], now: float) -> set[str]:
        """A namespace's first webhook hears of what is firing, and not of all that ever did."""
        key = self.store.key("webhook")
        if not self.store.ask("EXISTS", key):
            past = [alert.key for incident in known if incident.ended(now) for alert in incident.changes]
            self.store.ask("SADD", key, "", *past)  # Redis has no empty set
        return {member.decode() for member in self.store.ask("SMEMBERS", key)}

    async def _deliver(self, alert: Entry) -> bool:
        """Whether the receiver has it, from this worker or another."""
        store, key = self.store, self.store.key("webhook")
        identity = hashlib.sha256(f"{self.namespace} {alert.key}".encode()).hexdigest()[:32]
        turn = store.key("webhook", identity)
        if store.ask("SISMEMBER", key, alert.key):
            return True
        if not self.take_turn(turn):  # a turn that ends well is left to expire, so none can slip in here
            return False
        if not await self.post(
            turn, alert.fields | {"namespace": self.namespace}, {"Idempotency-Key": identity}
        ):
            return False
        store.ask("SADD", key, alert.key)
        _log.info("The webhook took %s.", alert.key)
        return True
