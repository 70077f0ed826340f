"""Metrics for Prometheus. Every worker reports the whole namespace, so take `max` over workers, never `sum`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, get_args

import msgspec
import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from mobtree_stream.audit.result import Subject, Verdict
from mobtree_stream.checkins.rejects import Reason
from mobtree_stream.dates import NO_DATE
from mobtree_stream.settings import Settings

if TYPE_CHECKING:
    from streams.ops.view import View

_DAY_SECONDS = 86_400
_PROCESS = prometheus_client.ProcessCollector(registry=None)
_Sample = tuple[str, str, Mapping[str, Any], float]  # name, help, labels, value

DELIVERIES = prometheus_client.Counter(
    "mobtree_worker_alert_posts", "This worker's posts of alerts.", ["receiver", "outcome"], registry=None
)


class _Outline(msgspec.Struct):
    """A release without its prototypes."""

    kept: float
    clusters: list[msgspec.Raw]


class Metrics(Collector):
    """One scrape. Without a `view`, which Kafka or Redis would not give, only the worker's own are there."""

    def __init__(
        self, namespace: str, settings: Settings, view: View | None, held: Mapping[str, int]
    ) -> None:
        self._namespace, self._settings, self._view, self._held = namespace, settings, view, held

    def collect(self) -> Iterator[Metric]:
        samples = list(self._of_worker())
        if view := self._view:
            samples += [
                *_of_flow(view),
                *_of_releases(view),
                *_of_audits(view, self._settings),
                *_of_alerts(view),
            ]
        families: dict[str, Metric] = {}
        for name, text, labels, value in samples:
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = families.setdefault(name, kind(f"mobtree_{name}", text))
            # Not "namespace", which Kubernetes gives every target.
            family.add_sample(f"mobtree_{name}", {"mobtree_namespace": self._namespace, **labels}, value)
        yield from families.values()
        yield from _PROCESS.collect()

    def _of_worker(self) -> Iterator[_Sample]:
        yield "worker_connected", "1 if Kafka and Redis answer this worker.", {}, self._view is not None
        for role, count in self._held.items():
            yield "worker_partitions", "Partitions that this worker holds.", {"role": role}, count
        for family in DELIVERIES.collect():
            for sample in family.samples:
                if sample.name.endswith("_total"):
                    yield (
                        sample.name.removeprefix("mobtree_"),
                        family.documentation,
                        sample.labels,
                        sample.value,
                    )


def _of_flow(view: View) -> Iterator[_Sample]:
    status, events = view.status, view.status["events"]
    yield "events_received_total", "Events that intake has read.", {}, events["received"]
    yield "events_duplicate_total", "Repeats, counted when their date closes.", {}, events["duplicate"]
    yield "events_late_total", "Events whose date was over when they arrived.", {}, events["late"]
    # Every reason, as Prometheus cannot see the rise of a series that was not there before.
    for reason in (each.name for each in Reason if each is not Reason.late):
        count = status["rejects"].get(reason, 0)
        yield "events_rejected_total", "Events that were turned away.", {"reason": reason}, count
    for role, lag in status["lag"].items():
        read = sum(view.snapshot.offsets[role])
        yield "lag_messages", "Messages that a role has yet to read.", {"role": role}, lag
        yield "messages_read_total", "Messages that a role has read.", {"role": role}, read
    yield "users", "Users who have been seen.", {}, status["users"]
    yield "encoded_total", "Encoded days.", {}, status["days"]["encoded"]
    yield "encoded_warm_total", "Encoded days that count towards routines.", {}, status["days"]["warm"]
    yield "open_dates", "Dates that hold events and have not closed.", {}, len(status["open_dates"])
    if (closed := min(shard.closed for shard in view.snapshot.shards)) != NO_DATE:
        yield "closed_date_timestamp_seconds", "Start of the last closed date.", {}, closed * _DAY_SECONDS


def _of_releases(view: View) -> Iterator[_Sample]:
    for outcome, count in view.status["releases"].items():
        yield "releases_total", "Periods that have been through the gate.", {"outcome": outcome}, count
    gated = view.snapshot.monitor.last_audits.get("release")
    withheld = gated is not None and gated.verdict != "no_leak_found"
    yield "release_withheld", "1 if the latest period has no release.", {}, withheld
    if view.releases:
        release = msgspec.json.decode(view.releases[-1].value, type=_Outline)
        yield "release_routines", "Clusters in the latest release.", {}, len(release.clusters)
        yield "release_kept_ratio", "Share of observed slots in the latest release.", {}, release.kept


def _of_audits(view: View, settings: Settings) -> Iterator[_Sample]:
    made = {audit.fields["subject"]: audit.at for audit in view.audits}
    for subject, days in (("release", settings.period_days), ("counts", settings.audit_every_days)):
        if days:
            due = made.get(subject, view.founded) + days * _DAY_SECONDS
            yield "audit_due_timestamp_seconds", "When the next audit is expected.", {"subject": subject}, due
    for subject, audit in view.snapshot.monitor.last_audits.items():
        for verdict in get_args(Verdict):
            labels = {"subject": subject, "verdict": verdict}
            yield "audit_verdict", "1 for the verdict of the latest audit.", labels, verdict == audit.verdict
        for name, gap in (("recovery", audit.recovery_gap), ("membership", audit.membership_gap)):
            for bound in ("value", "low", "high") if gap else ():
                labels = {"subject": subject, "gap": name, "bound": bound}
                yield "audit_gap", "The latest audit's gaps and 95% intervals.", labels, getattr(gap, bound)


def _of_alerts(view: View) -> Iterator[_Sample]:
    firing = Counter(
        {(kind, subject): 0 for kind in ("leak", "audit_failed") for subject in get_args(Subject)}
    )
    firing["gap", ""] = 0
    firing.update((incident.kind, incident.subject) for incident in view.firing)
    for (kind, subject), count in firing.items():
        yield "alerts_firing", "Alerts that are firing.", {"kind": kind, "subject": subject}, count
