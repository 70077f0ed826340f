"""Alerts gathered into incidents: each fires once, and resolves at most once."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from streams.ops.feed import Entry

GAP_SECONDS = 86_400
"""Lost messages cannot come back, so nothing resolves their alert. It counts as firing for this long."""

NAMES = {"leak": "MobtreeLeak", "audit_failed": "MobtreeAuditFailed", "gap": "MobtreeMessagesLost"}
"""Each kind's name in Alertmanager, in the Prometheus rules and in the runbook."""


@dataclass
class Incident:
    changes: list[Entry]

    @property
    def first(self) -> Entry:
        return self.changes[0]

    @property
    def last(self) -> Entry:
        return self.changes[-1]

    @property
    def kind(self) -> str:
        return str(self.first.fields.get("kind", ""))

    @property
    def subject(self) -> str:
        return str(self.first.fields.get("subject", ""))

    @property
    def name(self) -> str:
        return NAMES.get(self.kind, "MobtreeAlert")

    def ended(self, now: float) -> float | None:
        """When it stopped firing, or None if it has not."""
        if self.last.fields.get("state") == "resolved":
            return self.last.at
        expiry = self.first.at + GAP_SECONDS
        return expiry if self.kind == "gap" and expiry <= now else None


def incidents(alerts: Iterable[Entry]) -> list[Incident]:
    """In the order in which they began."""
    found: dict[str, Incident] = {}
    for alert in alerts:
        found.setdefault(str(alert.fields["id"]), Incident([])).changes.append(alert)
    return list(found.values())


def recent_gaps(alerts: Iterable[Entry], now: float) -> list[dict[str, Any]]:
    """The alerts of lost messages that count as firing. Unlike the others, no agent's state holds them."""
    return [each.first.fields for each in incidents(alerts) if each.kind == "gap" and not each.ended(now)]
