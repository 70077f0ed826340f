"""The monitor agent: puts periods through the gate, audits the counts, and raises alerts.

What it has already published it learns from its own topics, which never expire. So neither a crash nor the
loss of Redis can give a period a second release, or repeat an alert. A release passes through Redis's fence
before it goes out, so one that a replaced worker sends late is the very one that its successor sent.
"""

from __future__ import annotations

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from mobtree_stream.account import Account
from mobtree_stream.audit.alerts import Alert, update_alerts
from mobtree_stream.audit.result import Audit, not_assessed
from mobtree_stream.dates import NO_DATE, DateRange, to_number
from mobtree_stream.intake import IntakeState
from mobtree_stream.packing import unpack
from mobtree_stream.release.release import Release
from mobtree_stream.timing.partition import Span
from mobtree_stream.timing.windows import WINDOW_DATES, due_windows, newest_due
from streams.agents.jobs import Job, advise_window, audit_window, release_period
from streams.agents.role import Role, Step
from streams.agents.tree import Finished, Notice, Reached
from streams.child import ChildError
from streams.kafka import Output
from streams.store import FencedError

if TYPE_CHECKING:
    from streams.batching import Batch

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class MonitorState(msgspec.Struct):
    closed: int = NO_DATE  # all that was due up to this date is done
    flushed: int = NO_DATE
    audited: int = NO_DATE  # the end of the newest window that was due
    last_audits: dict[str, Audit] = {}  # by subject
    last_release: str | None = None
    firing: dict[str, Alert] = {}
    account: Account = msgspec.field(default_factory=Account)


class MonitorRole(Role[MonitorState]):
    name, reads, state_type = "monitor", "periods", MonitorState
    _recalled = False
    _previous: Release | None = None

    async def steps(self, batch: Batch) -> AsyncIterator[Step]:
        state, every = self.state, self.context.settings.audit_every_days
        if not self._recalled:
            await self._recall()
        reached = Reached(state.closed, state.flushed)
        for record in batch.records:
            news = unpack(record.value, Notice).news
            if isinstance(news, Reached):
                reached = Reached(max(reached.closed, news.closed), max(reached.flushed, news.flushed))
            elif news.period.dates.start > self._done("release"):
                async for step in self._release(news):
                    yield step

        spans = await self._spans(reached.closed)
        newest = newest_due(reached.closed, reached.flushed, every) if every else reached.closed
        for window in due_windows(max(state.audited, self._done("counts")), newest, spans) if every else ():
            yield await self._audit(
                window, {date: spans[date] for date in spans if window.start <= date <= window.end}
            )
        state.closed, state.flushed, state.audited = (
            reached.closed,
            reached.flushed,
            max(state.audited, newest),
        )
        past = [
            f"{date}:{number}" for date in spans if date <= newest - WINDOW_DATES for number in spans[date]
        ]
        yield Step([], [("HDEL", self.context.store.key("spans"), *past)] if past else [])

    async def _release(self, finished: Finished) -> AsyncIterator[Step]:
        dates, store = finished.period.dates, self.context.store
        if self._previous and dates.start <= to_number(self._previous.end):
            # It went out, and a crash came before its audit did.
            yield await self._publish(self._previous.audit)
            return
        stored = store.ask("GET", store.key("release"))
        release = msgspec.json.decode(stored, type=Release) if stored else None
        if not release or to_number(release.end) < dates.start:
            try:
                release, audit = await self._in_child(release_period, finished, self._previous)
            except ChildError as error:
                release, audit = None, not_assessed("release", dates, str(error), failed=True)
            if not release:
                self.state.account.withheld += 1
                yield await self._publish(audit)
                return
            yield Step([], [("SET", store.key("release"), msgspec.json.encode(release))], last=False)
        await self._send("releases", [release])
        self._previous, self.state.last_release = release, release.id
        self.state.account.published += 1
        yield await self._publish(release.audit)

    async def _audit(self, window: DateRange, spans: dict[int, dict[int, Span]]) -> Step:
        try:
            audit = await self._in_child(audit_window, window, spans)
        except ChildError as error:
            audit = not_assessed("counts", window, str(error), failed=True)
        if audit.verdict == "leak" and any(
            alert.kind == "leak" for alert in update_alerts(dict(self.state.firing), audit)
        ):
            try:
                audit.advice = await self._in_child(advise_window, window, spans)
            except ChildError as error:  # a leak without advice is still a leak
                _log.warning("The search for safer rules did not finish. %s", error)
        return await self._publish(audit)

    async def _in_child(self, work: Callable[..., Coroutine[Any, Any, _T]], *arguments: Any) -> _T:
        context = self.context
        job = Job(context.settings, context.services, context.secret, context.ledger.erasures)
        return await context.child.call(work, job, *arguments, wanted=lambda: self.held)

    async def _publish(self, audit: Audit) -> Step:
        """The audit goes out last, as the sign that its release and alerts are out too."""
        alerts = update_alerts(self.state.firing, audit)
        await self._send("alerts", alerts)
        _log.info("Audit %s: %s. %s", audit.id, audit.verdict, audit.reason)
        for alert in alerts:
            _log.warning("Alert %s: %s", alert.state, alert.message)
        self.state.last_audits[audit.subject] = audit
        return Step([Output("audits", 0, msgspec.json.encode(audit))], last=False)

    async def _send(self, topic: str, values: list[Release] | list[Alert]) -> None:
        await self.send(Output(topic, 0, msgspec.json.encode(value)) for value in values)

    async def _recall(self) -> None:
        state, kafka = self.state, self.context.kafka
        releases = {
            msgspec.json.decode(value, type=_Head).id: value for value in await kafka.values("releases")
        }
        if releases:
            state.last_release = list(releases)[-1]
            self._previous = msgspec.json.decode(releases[state.last_release], type=Release)
        audits = [msgspec.json.decode(value, type=Audit) for value in await kafka.values("audits")]
        state.last_audits = {audit.subject: audit for audit in sorted(audits, key=lambda audit: audit.end)}
        gated = {audit.id for audit in audits if audit.subject == "release"}
        gated -= {msgspec.json.decode(value, type=_Audited).audit.id for value in releases.values()}
        state.account = Account(published=len(releases), withheld=len(gated))
        heads = {
            (head := msgspec.json.decode(value, type=_Head)).id: (head, value)
            for value in await kafka.values("alerts")
        }
        state.firing = {
            head.id: msgspec.json.decode(value, type=Alert)
            for head, value in heads.values()
            if head.state == "firing" and head.kind != "gap"
        }
        self._recalled = True

    async def _spans(self, closed: int) -> dict[int, dict[int, Span]]:
        """For each date and partition. Intake sends before it commits, so its spans may be a moment behind."""
        context = self.context
        held = await context.kafka.offsets("checkins")
        while any(
            each.time.over < closed and span and offset < span.stop
            for (offset, each), span in zip(
                context.store.states("intake", len(held), IntakeState), held, strict=True
            )
        ):
            await asyncio.sleep(0.1)
            if not self.held:
                raise FencedError
        spans: dict[int, dict[int, Span]] = defaultdict(dict)
        for field, value in context.store.ask("HGETALL", context.store.key("spans")).items():
            date, partition = map(int, field.split(b":"))
            spans[date][partition] = unpack(value, tuple[int, int])
        return dict(spans)

    def _done(self, subject: str) -> int:
        audit = self.state.last_audits.get(subject)
        return to_number(audit.end) if audit else NO_DATE


class _Head(msgspec.Struct):
    id: str
    state: str = ""
    kind: str = ""


class _Audited(msgspec.Struct):
    audit: _Head
