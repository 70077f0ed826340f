"""Makes Faust hand an agent whole batches, read from offsets that we keep. All hooks into Faust are here.

Each assigned partition has a lease. A lease has at most one batch out at a time, and is fetched again only
when its agent is done, from the offset that the agent stored. So no queue can fill, a slow agent holds up
no other, and whatever Faust drops in a rebalance is simply read again.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

import aiokafka
import faust
from aiokafka.consumer.fetcher import FetchResult, PartitionRecords
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import KafkaError
from faust.app import base
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from streams.kafka import Record, client_options
from streams.services import Services

SESSION_SECONDS = 10
_LINGER_MS, _LINGER_BYTES = 200, 2**18  # the broker gathers a batch for so long, or until it has so much
# Each batch of check-ins costs every shard a commit, so small ones are dear, above all with several workers.
_FETCH_BYTES = 4 * 2**20  # of one partition at a time
BATCH_BYTES = 6 * 2**20  # after decompression; the message that passes it is the batch's last
_RECORD_BYTES = 64  # what even an empty message costs
_BUSY_POLL_SECONDS, _IDLE_POLL_SECONDS = 0.02, 0.5
_FAUST_LOG = logging.getLogger("faust")  # or its subclasses here would log as mobtree, errors and all


@dataclass(repr=False)  # its records are raw events, which must never reach a log
class Batch:
    topic: str
    partition: int
    start: int  # the offset that was asked for
    end: int  # the offset to ask for next; transaction markers can move it with no record
    records: list[Record] = field(default_factory=list)
    lease: Any = None


class Leases(Protocol):
    """What the consumer needs to know of the partitions that this worker holds."""

    def reset(self) -> None:
        """A rebalance has begun or ended, and Faust has dropped the batches that it had queued."""

    async def ready(self, assigned: Collection[TP]) -> Mapping[TP, Batch]:
        """An empty batch for each partition that can take one. Claims those that are not yet held."""

    def hand_out(self, batch: Batch) -> bool:
        """Whether the filled batch is to go to its agent."""

    def busy(self) -> bool:
        """Whether any batch is out."""

    def offsets(self) -> Mapping[TP, int]: ...


class BatchApp(faust.App):
    """A Faust app without web server, producer or leader, whose agents receive `Batch` objects."""

    logger = _FAUST_LOG

    class BootStrategy(base.BootStrategy):
        enable_web = False
        enable_kafka_producer = False

    def __init__(self, services: Services, leases: Leases) -> None:
        super().__init__(
            services.namespace,
            broker=[f"kafka://{broker}" for broker in services.brokers],
            loop=asyncio.get_running_loop(),
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            stream_buffer_maxsize=2**15,  # more than there can be partitions
            broker_commit_interval=5,
        )
        self.services, self.leases = services, leases
        # A ConsumerRecord for each message would cost more than decoding it; the parsed record has all we need.
        PartitionRecords._consumer_record = staticmethod(lambda _partition, record: record)
        FetchResult.getall = _bounded_records

    def batches(self, topic: str) -> faust.TopicT:
        return self.topic(topic, schema=_AsItIs(), acks=False)

    def _new_transport(self) -> driver.Transport:
        return _Transport(self.conf.broker_consumer, self)


def _bounded_records(result: Any, _max_records: int | None = None) -> list[Record]:
    """aiokafka would unpack a whole fetch, which compression can make a thousand times its size."""
    records: list[Record] = []
    if not (result.check_assignment(result._topic_partition) and result.has_more()):
        return records
    room = BATCH_BYTES
    for record in result._partition_records._records_iterator:
        records.append(record)
        room -= len(record.value or b"") + _RECORD_BYTES
        if room <= 0:
            break
    result._update_position()
    if room > 0:
        result._partition_records = None
    return records


class _AsItIs(faust.Schema):  # type: ignore[type-arg]
    def loads_value(self, app: Any, message: Message, **_options: Any) -> Any:
        return message.value


class _Thread(driver.AIOKafkaConsumerThread):
    app: BatchApp
    logger = _FAUST_LOG

    def _create_worker_consumer(self, transport: Any) -> Any:
        return aiokafka.AIOKafkaConsumer(
            **client_options(self.app.services),
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],  # workers may differ in their roles
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",  # Faust's own consumer would count aborted events
            max_partition_fetch_bytes=_FETCH_BYTES,
            fetch_min_bytes=_LINGER_BYTES,
            fetch_max_wait_ms=_LINGER_MS,
            session_timeout_ms=SESSION_SECONDS * 1000,
            rebalance_timeout_ms=SESSION_SECONDS * 1000,
            heartbeat_interval_ms=1000,
            # Nothing is fetched during an audit. The keeper watches for stalls.
            max_poll_interval_ms=2**31 - 1,
            metadata_max_age_ms=10_000,  # so that an added partition is soon assigned
        )

    def assignment(self) -> set[TP]:
        return super().assignment() if self._consumer else set()

    async def fill(self, batches: Mapping[TP, Batch], timeout: float) -> list[Batch]:
        """Runs in the consumer's thread. Raises if the group has failed for good."""
        consumer = self._ensure_consumer()
        subscription = consumer._subscription.subscription
        assignment = subscription and subscription.assignment
        if not assignment or not assignment.active or not batches.keys() <= assignment.tps:
            consumer._coordinator.check_errors()
            await asyncio.sleep(_BUSY_POLL_SECONDS)
            return []
        states = {aiokafka.TopicPartition(*tp): assignment.state_value(tp) for tp in batches}
        for tp, state in states.items():
            # Without a position it is either new or being reset because retention has passed our offset.
            if not state.has_valid_position or state.position != batches[tp].start:
                consumer.seek(tp, batches[tp].start)
        fetched = await consumer.getmany(*states, timeout_ms=timeout * 1000)
        if not assignment.active:
            return []
        for tp, state in states.items():
            if state.has_valid_position:
                batches[tp].records, batches[tp].end = fetched.get(tp, []), state.position
        return list(batches.values())

    async def report(self, offsets: Mapping[TP, int]) -> None:
        with suppress(KafkaError):
            await self._ensure_consumer().commit(
                {aiokafka.TopicPartition(*tp): at for tp, at in offsets.items()}
            )


class _Consumer(driver.Consumer):
    app: BatchApp
    _thread: _Thread
    logger = _FAUST_LOG
    _reported: Mapping[TP, int] = {}

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.app.leases.reset()
        await super().on_partitions_revoked(revoked)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust calls this as a rebalance ends. The group's offsets are never used: `fill` seeks to ours."""
        self.app.leases.reset()
        return {}

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        if not self.flow_active:
            await self.wait(self.can_resume_flow.wait())
            return
        leases = self.app.leases
        empty = await leases.ready(self.assignment())
        timeout = _BUSY_POLL_SECONDS if leases.busy() else _IDLE_POLL_SECONDS
        if not empty:
            await self.sleep(timeout)
            return
        for batch in await self._thread.call_thread(self._thread.fill, empty, timeout):
            if leases.hand_out(batch):
                tp = TP(batch.topic, batch.partition)
                self._read_offset.pop(tp, None)  # or Faust would drop a batch that is read a second time
                value: Any = batch
                generation = self.app.consumer_generation_id
                yield (
                    tp,
                    Message(
                        *tp, batch.start, 0.0, 0, None, None, value, None, 0, 0, tp, generation_id=generation
                    ),
                )

    async def commit(self, topics: Any = None, start_new_transaction: bool = True) -> bool:
        """Copy our offsets to the group, only so that Kafka's tools can show the lag."""
        offsets = self.app.leases.offsets()
        if offsets and offsets != self._reported and not self.should_stop:
            self._reported = offsets
            await self._thread.call_thread(self._thread.report, offsets)
        return True

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check for stalls only logs, and goes by acknowledgements. The worker has its own."""


class _Transport(driver.Transport):
    Consumer = _Consumer
