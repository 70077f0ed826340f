"""Alerts: the changes of state that a series of audits brings."""

import datetime
from typing import Literal

import msgspec

from mobtree_stream.audit.result import Advice, Audit, Band, Gap, Subject, Verdict

Kind = Literal["leak", "audit_failed"]
State = Literal["firing", "resolved"]


class Alert(msgspec.Struct, kw_only=True):
    """One change of state. An incident fires and resolves under one `id`.

    The dates and figures are those of the audit that brought the change.
    """

    version: int = 1
    id: str
    state: State
    kind: Kind
    subject: Subject
    start: datetime.date
    end: datetime.date
    message: str
    verdict: Verdict
    users: int
    recovery_gap: Gap | None = None
    membership_gap: Gap | None = None
    bands: list[Band] = []
    advice: list[Advice] = []


def update_alerts(firing: dict[str, Alert], audit: Audit) -> list[Alert]:
    """The alerts to send after `audit`. Changes `firing`, which holds the open alerts by id.

    A leak fires once for its subject, and only `no_leak_found` resolves it. A failed audit fires once too,
    and the next audit that finishes resolves it. An audit of dates before an alert's resolves no leak.
    """
    changes = (
        _change(firing, audit, "audit_failed", fire=audit.failed, resolve=not audit.failed),
        _change(
            firing, audit, "leak", fire=audit.verdict == "leak", resolve=audit.verdict == "no_leak_found"
        ),
    )
    return [alert for alert in changes if alert]


def _change(firing: dict[str, Alert], audit: Audit, kind: Kind, *, fire: bool, resolve: bool) -> Alert | None:
    current = next((a for a in firing.values() if (a.kind, a.subject) == (kind, audit.subject)), None)
    if current is None and fire:
        alert = _alert(f"{kind}:{audit.id}", kind, "firing", audit)
        firing[alert.id] = alert
        return alert
    if current and resolve and (kind != "leak" or audit.end >= current.end):
        del firing[current.id]
        return _alert(current.id, kind, "resolved", audit)
    return None


def _alert(alert_id: str, kind: Kind, state: State, audit: Audit) -> Alert:
    return Alert(
        id=alert_id,
        state=state,
        kind=kind,
        subject=audit.subject,
        start=audit.start,
        end=audit.end,
        message=_sentence(kind, state, audit),
        verdict=audit.verdict,
        users=audit.users,
        recovery_gap=audit.recovery_gap,
        membership_gap=audit.membership_gap,
        bands=audit.bands,
        advice=audit.advice,
    )


def _sentence(kind: Kind, state: State, audit: Audit) -> str:
    subject = "head counts" if audit.subject == "counts" else "release"
    what = f"the {subject} of {audit.start} to {audit.end}"
    reason = audit.reason[:1].lower() + audit.reason[1:].rstrip(".")
    if kind == "audit_failed":
        if state == "firing":
            return f"The audit of {what} did not finish: {reason}."
        return f"Audits finish again, from that of {what}."
    if state == "resolved":
        return f"No leak was found in {what}."
    remedy = f"; no leak was found with {audit.advice[0].rules}" if audit.advice else ""
    return f"A leak was found in {what}: {reason}{remedy}."
