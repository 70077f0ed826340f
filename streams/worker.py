"""The worker: a Faust app with an agent for each of its roles."""

import asyncio
import gc
import logging
import signal
from collections.abc import AsyncIterable, Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any

from mobtree_stream.arrays import keep_freed_memory
from mobtree_stream.errors import MobtreeError
from mobtree_stream.intake import Intake
from mobtree_stream.settings import Settings
from streams.agents.role import Context, Role
from streams.agents.roles import ROLES
from streams.batching import Batch, BatchApp
from streams.child import Child
from streams.joining import join_namespace
from streams.kafka import connect
from streams.keeper import Keeper
from streams.leases import Leases
from streams.services import OutageError, Services
from streams.store import Store
from streams.topics import ensure_topics

_STOP_SECONDS = 10
_log = logging.getLogger(__name__)


async def run_worker(
    settings: Settings,
    services: Services,
    roles: Collection[str],
    beside: Collection[Callable[["Worker"], Awaitable[None]]],
) -> None:
    """Run until a signal comes, or until one of the tasks `beside` the agents ends. Any failure is raised."""
    secret, store = services.required_secret(), Store(services)
    Intake(settings, secret)  # refuses a bad --fields now, and not at the first batch
    store.ask("PING")
    async with connect(services) as kafka:
        await ensure_topics(kafka, period_days=settings.period_days)
        ledger = await join_namespace(kafka, store, settings, secret)
        context = Context(settings, services, secret, kafka, store, ledger, Child(services))
        await context.refresh()
        try:
            await Worker(context, [ROLES[name] for name in roles]).run(beside)
        finally:
            context.child.stop()


class Worker:
    def __init__(self, context: Context, roles: Collection[type[Role[Any]]]) -> None:
        self.context, self.roles = context, roles
        self.leases = Leases(context, roles)
        self.keeper = Keeper(context, self.leases)
        self.app = BatchApp(context.services, self.leases)
        self._ended: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()
        for role in roles:
            self.app.agent(self.app.batches(context.services.topic(role.reads)), name=role.name)(self._agent)

    async def run(self, beside: Collection[Callable[["Worker"], Awaitable[None]]]) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._end, None)
        # Batches make many short-lived objects and no cycles, so the collector would only waste time.
        gc.freeze()
        gc.set_threshold(500_000, 50, 100)
        keep_freed_memory()
        _log.info(
            "Working as %s in %s.",
            ", ".join(role.name for role in self.roles),
            self.context.services.namespace,
        )
        work = (self._faust(), self.keeper.run(), *(task(self) for task in beside))
        tasks = [asyncio.ensure_future(each) for each in work]
        for task in tasks:
            task.add_done_callback(lambda done: None if done.cancelled() else self._end(done.exception()))
        failure = await self._ended
        self.leases.give_up()
        for task in tasks:
            task.cancel()
        await asyncio.wait([asyncio.ensure_future(self.app.stop()), *tasks], timeout=_STOP_SECONDS)
        if failure:
            raise failure

    async def _agent(self, stream: AsyncIterable[Batch]) -> None:
        async for batch in stream:
            try:
                await self.leases.process(batch)
                if batch.lease.role.name == "intake":
                    with suppress(OutageError):  # the keeper's rounds will meet it too
                        self.keeper.balance()
            except Exception as error:  # Faust would restart the agent and go on without the batch
                self._end(error)
                return

    async def _faust(self) -> None:
        await self.app.start()
        await self.app.wait(asyncio.Event().wait())  # returns if Faust stops or any of its services crashes
        cause = self.app.crash_reason
        raise cause or MobtreeError(
            "Kafka's consumer has stopped. Check Kafka's health, and restart the worker."
        )

    def _end(self, failure: BaseException | None) -> None:
        if not self._ended.done():
            self._ended.set_result(failure)
