"""Rides out a short outage of Kafka or Redis, and gives up on a long one."""

import logging
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from streams.kafka_errors import explained
from streams.services import OutageError, Services

_log = logging.getLogger(__name__)


class Patience:
    """Swallows outages, until every attempt at one task has failed for `outage-seconds`."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._since: dict[Hashable, float] = {}  # for each task that is failing

    @property
    def waiting(self) -> bool:
        return bool(self._since)

    @contextmanager
    def attempt(self, task: Hashable = None) -> Iterator[None]:
        """One task's success says nothing of another's: a full Redis takes small writes and refuses large ones."""
        seconds = self._services.outage_seconds
        try:
            with explained(self._services):
                yield
        except OutageError as error:
            if not self.waiting:
                _log.warning("%s Trying again for %g s.", error, seconds)
            now = time.monotonic()
            if now - self._since.setdefault(task, now) >= seconds:
                raise
        else:
            self.forget(task)

    def forget(self, task: Hashable) -> None:
        self._since.pop(task, None)
