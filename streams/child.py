"""Runs audits in a child process, under limits on time and memory, so that none can stall or kill a worker."""

import asyncio
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

import psutil

from mobtree_stream.errors import MobtreeError
from streams import logs
from streams.services import OutageError, Services
from streams.store import FencedError

_T = TypeVar("_T")
_POLL_SECONDS = 0.02
_LINGER_SECONDS = 30  # starting is slow, so a child waits this long for more work before it frees its memory


class ChildError(Exception):
    """The work crashed or overran."""


class Child:
    def __init__(self, services: Services) -> None:
        self.busy = False
        self._services = services
        self._running: tuple[Any, Connection] | None = None
        self._linger: asyncio.TimerHandle | None = None

    async def call(
        self,
        work: Callable[..., Coroutine[Any, Any, _T]],
        *arguments: Any,
        wanted: Callable[[], bool],
    ) -> _T:
        """One call at a time, given up once it is not `wanted`. An outage is raised here as it was there."""
        if self._linger:
            self._linger.cancel()
        self.busy = True
        try:
            if not (self._running and self._running[0].is_alive()):
                self._start()
            result = await self._answer(work, arguments, wanted)
        except BaseException:
            self.stop()
            raise
        finally:
            self.busy = False
        self._linger = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self.stop)
        if isinstance(result, Exception):
            raise result
        return result  # type: ignore[no-any-return]

    def stop(self) -> None:
        if self._running:
            (process, pipe), self._running = self._running, None
            process.kill()
            process.join()
            pipe.close()

    def _start(self) -> None:
        self.stop()
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs, self._services.log_format), daemon=True)
        process.start()
        theirs.close()
        self._running = process, ours

    async def _answer(self, work: Any, arguments: tuple[Any, ...], wanted: Callable[[], bool]) -> Any:
        assert self._running
        (process, pipe), services = self._running, self._services
        deadline = time.monotonic() + services.audit_minutes * 60
        try:
            watched = psutil.Process(process.pid)
            await asyncio.to_thread(pipe.send, (work, arguments))
            while not pipe.poll():
                if not wanted():
                    raise FencedError
                if time.monotonic() > deadline:
                    raise ChildError(
                        f"It took over {services.audit_minutes:g} minutes; raise --audit-minutes."
                    )
                if watched.memory_info().rss > services.audit_memory_mb * 2**20:
                    raise ChildError(
                        f"It needed over {services.audit_memory_mb} MB; raise --audit-memory-mb."
                    )
                await asyncio.sleep(_POLL_SECONDS)
            return pipe.recv()
        except (EOFError, OSError, psutil.Error):
            raise ChildError("Its process was killed; check the machine's memory.") from None


def _serve(pipe: Connection, log_format: str) -> None:
    # A signal to the whole process group is the worker's to act on. Dying of it would withhold a release.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_worker, daemon=True).start()
    logs.set_up(log_format)
    with suppress(psutil.Error):
        psutil.Process().nice(10)  # intake comes first
    with suppress(EOFError, BrokenPipeError):  # the worker has gone
        while True:
            work, arguments = pipe.recv()
            try:
                result = asyncio.run(work(*arguments))
            except OutageError as error:
                result = error
            except MobtreeError as error:
                result = ChildError(str(error))
            except Exception as error:
                logging.getLogger(__name__).exception("An audit has crashed.")
                result = ChildError(
                    f"It crashed with {type(error).__name__}; the worker's log has the place."
                )
            pipe.send(result)


def _end_with_worker() -> None:
    if worker := multiprocessing.parent_process():
        worker.join()
        os._exit(1)
