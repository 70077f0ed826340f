"""Keeps an Alertmanager up to date. It forgets alerts that are not sent again, so all that fire are repeated."""

import datetime
import hashlib
from typing import Any

from streams.ops.incidents import Incident
from streams.ops.sender import Sender

REPEAT_SECONDS = 30
VALID_SECONDS = 3600  # so long may all workers be down before Alertmanager takes an alert for resolved
_PATH = "/api/v2/alerts"


class Alertmanager(Sender):
    name = "alertmanager"

    def __init__(self, url: str, token: str | None) -> None:
        super().__init__(url.rstrip("/").removesuffix(_PATH) + _PATH, token)

    async def send_due(self, known: list[Incident], now: float) -> None:
        # What ended longer ago than that has expired there by itself.
        recent = [each for each in known if (each.ended(now) or now) > now - VALID_SECONDS]
        # Each new alert makes a new turn, and so goes out at once.
        changes = sum(len(incident.changes) for incident in known)
        turn = self.store.key("alertmanager", hashlib.sha256(self.url.encode()).hexdigest()[:16], changes)
        if not (recent and self.take_turn(turn)):
            return
        if await self.post(turn, [postable(each, self.namespace, now) for each in recent]):
            self.store.ask("EXPIRE", turn, REPEAT_SECONDS)


def postable(incident: Incident, namespace: str, now: float) -> dict[str, Any]:
    """Alertmanager knows an alert by its labels, so they hold nothing that changes during an incident."""
    labels = {
        "alertname": incident.name,
        "severity": "warning" if incident.kind == "audit_failed" else "critical",
        "mobtree_namespace": namespace,
        "subject": incident.subject,
        "incident": str(incident.first.fields["id"]),
    }
    ends = incident.ended(now) or now + VALID_SECONDS
    return {
        "labels": {name: value for name, value in labels.items() if value},
        "annotations": {
            "summary": str(incident.last.fields.get("message", "")),
            "runbook": f"docs/runbook.md#{incident.name.lower()}",
        },
        "startsAt": _rfc3339(min(incident.first.at, ends)),  # the workers' clocks may differ
        "endsAt": _rfc3339(ends),
    }


def _rfc3339(seconds: float) -> str:
    return datetime.datetime.fromtimestamp(seconds, datetime.UTC).isoformat(timespec="milliseconds")
