"""Rides out a short outage of Kafka or Redis, and gives up on a long one."""

import logging
import time
from types import TracebackType

from streams.services import OutageError, Services

_log = logging.getLogger(__name__)


class Patience:
    """Swallows an `OutageError`, until every attempt has failed for `outage-seconds`."""

    def __init__(self, services: Services) -> None:
        self._seconds = services.outage_seconds
        self._since: float | None = None

    @property
    def waiting(self) -> bool:
        return self._since is not None

    def __enter__(self) -> None:
        self._began = time.monotonic()

    def __exit__(self, _kind: object, error: BaseException | None, _trace: TracebackType | None) -> bool:
        if not isinstance(error, OutageError):
            self._since = None
            return False
        if self._since is None:
            self._since = self._began
            _log.warning("%s Trying again for %g s.", error, self._seconds)
        return time.monotonic() - self._since < self._seconds
