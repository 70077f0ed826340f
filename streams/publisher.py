"""Publishes check-ins from ordinary, synchronous Python."""

import asyncio
import atexit
import dataclasses
import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Self

import msgspec

from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.settings import Settings
from streams.dealing import Dealer
from streams.kafka import connect
from streams.kafka_errors import explained
from streams.outgoing import Event, Failure, checked_rows, copy_of, events_in
from streams.services import OutageError, Services

__all__ = ["Failure", "PublishError", "Publisher"]

_BATCH_EVENTS = 20_000
_LINGER_SECONDS = 0.2
_FAILURES_KEPT = 100_000
_log = logging.getLogger(__name__)


class PublishError(MobtreeError):
    """`count` events were refused or not delivered. `failures` holds the first 100,000 of them."""

    def __init__(self, count: int, failures: list[Failure]) -> None:
        first = failures[0]
        super().__init__(
            f"{count:,} of the events failed, the first as {first.reason}: {first.cause} {first.remedy}"
        )
        self.count, self.failures = count, failures


class Publisher:
    """Checks events as intake does, and sends the good ones in columnar batches from a thread of its own.

    `settings` are those of the command line, such as `kafka`, `namespace` or `timezone`; what is not given
    comes from its `MOBTREE_*` variable. An event that fails goes to `on_failure`, in the publisher's thread.
    Without `on_failure`, the next `flush` or `close` raises a `PublishError`. Threads may share a publisher.
    """

    def __init__(self, *, on_failure: Callable[[Failure], object] | None = None, **settings: object) -> None:
        self.delivered = self.failed = 0  # events
        self._settings, self._services = _configured(settings)
        self._on_failure = on_failure
        self._changed = threading.Condition()  # guards all that follows
        self._waiting: list[Event] = []
        self._unsettled = 0  # events that wait or are on their way
        self._settled = 0
        self._failures: list[Failure] = []
        self._unreported = 0
        self._closed = False
        self._crash: BaseException | None = None
        connected: Future[Callable[[], object]] = Future()
        self._thread = threading.Thread(target=self._run, args=(connected,), name="mobtree", daemon=True)
        self._thread.start()
        self._wake = connected.result()
        atexit.register(self.close)

    def send(self, event: Mapping[str, Any]) -> None:
        """Queue one event. It waits only while a full batch is queued behind the one on its way."""
        copy = copy_of(event)
        with self._changed:
            while len(self._waiting) >= _BATCH_EVENTS and not (self._closed or self._in_callback):
                self._changed.wait()
            if self._closed:
                raise self._crash or MobtreeError("This publisher is closed. Make another.")
            self._waiting.append(copy)
            self._unsettled += 1
            if len(self._waiting) == _BATCH_EVENTS:
                self._wake()

    def send_many(self, events: Iterable[Mapping[str, Any]] | Any) -> None:
        """Queue events, or the rows of a pandas or Polars frame, in their order."""
        for event in events_in(events):
            self.send(event)

    def flush(self) -> None:
        """Wait until each event queued so far is in Kafka or has failed."""
        self._refuse_in_callback()
        with self._changed:
            queued = self._settled + self._unsettled
            if self._unsettled and not self._crash:
                self._wake()
            self._changed.wait_for(lambda: self._settled >= queued or self._crash)
            count, failures, self._unreported, self._failures = self._unreported, self._failures, 0, []
        if self._crash:
            raise self._crash
        if count:
            raise PublishError(count, failures)

    def close(self) -> None:
        """Flush, and disconnect. It is also called when the interpreter exits."""
        self._refuse_in_callback()
        atexit.unregister(self.close)
        with self._changed:
            if not self._closed:
                self._closed = True
                self._wake()
                self._changed.notify_all()
        self._thread.join()
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @property
    def _in_callback(self) -> bool:
        return threading.current_thread() is self._thread

    def _refuse_in_callback(self) -> None:
        if self._in_callback:
            raise MobtreeError("on_failure cannot flush or close, as it would wait for itself.")

    def _run(self, connected: Future[Callable[[], object]]) -> None:
        try:
            asyncio.run(self._pump(connected))
        except BaseException as error:
            if not connected.done():
                connected.set_exception(error)
            with self._changed:
                self._crash, self._closed = error, True
                self._changed.notify_all()

    async def _pump(self, connected: Future[Callable[[], object]]) -> None:
        async with connect(self._services, compression="zstd") as kafka:
            dealer, woken = await Dealer.of(kafka, self._settings), asyncio.Event()
            loop = asyncio.get_running_loop()

            def wake() -> None:
                with suppress(RuntimeError):  # the loop has just ended
                    loop.call_soon_threadsafe(woken.set)

            connected.set_result(wake)
            last = False
            while not last:
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), _LINGER_SECONDS)
                woken.clear()
                with self._changed:
                    batch, self._waiting, last = self._waiting, [], self._closed
                    self._changed.notify_all()
                if batch:
                    self._settle(len(batch), await self._deliver(dealer, batch))

    async def _deliver(self, dealer: Dealer, batch: list[Event]) -> list[Failure]:
        rows, good, failures = checked_rows(batch, self._settings, time.time_ns() // 1000)
        try:
            with explained(self._services):
                await dealer.send(rows)
        except MobtreeError as error:
            remedy = "Send it again: if it did arrive, the repeat is dropped."
            reason = "undelivered" if isinstance(error, OutageError) else "refused"
            failures += [Failure(event, reason, str(error), remedy) for event in good]
        return failures

    def _settle(self, events: int, failures: list[Failure]) -> None:
        unreported = [failure for failure in failures if not self._handed_over(failure)]
        with self._changed:
            if unreported and not self._unreported:  # a service might never flush
                _log.warning(
                    "Events are failing, the first as %s: %s", unreported[0].reason, unreported[0].cause
                )
            self._unreported += len(unreported)
            self._failures += unreported[: _FAILURES_KEPT - len(self._failures)]
            self.delivered += events - len(failures)
            self.failed += len(failures)
            self._settled += events
            self._unsettled -= events
            self._changed.notify_all()

    def _handed_over(self, failure: Failure) -> bool:
        try:
            if self._on_failure:
                self._on_failure(failure)
        except Exception as error:
            _log.error("on_failure raised %s, so the failure is kept for flush.", type(error).__name__)
            return False
        return self._on_failure is not None


def _configured(given: dict[str, object]) -> tuple[Settings, Services]:
    names = [field.name for kind in (Settings, Services) for field in dataclasses.fields(kind)]
    if unknown := given.keys() - names:
        raise InputError(f"{min(unknown)} is no setting. `mobtree publish --help` lists them; write _ for -.")
    values = {name: value for name in names if (value := os.environ.get(f"MOBTREE_{name.upper()}"))} | given
    try:
        return msgspec.convert(values, Settings, strict=False), msgspec.convert(
            values, Services, strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(f"A setting cannot be used: {error}") from None
