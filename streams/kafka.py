"""Kafka's clients, for all but the agents' own consumer: sending, offsets, and reading ranges."""

import asyncio
import math
import ssl
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import islice
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import (
    KafkaTimeoutError,
    OffsetOutOfRangeError,
    for_code,
)

from mobtree_stream.errors import InputError, MobtreeError
from streams.kafka_errors import cause_of_refusal, explained
from streams.services import Services, credential

Record = Any
"""A message, with `offset`, `timestamp` and `value`."""

REQUEST_SECONDS = 15
_FETCH_BYTES = 2 * 2**20  # of one partition at a time
_MAX_REQUEST_BYTES = 32 * 2**20
_MESSAGES_IN_FLIGHT = 10_000


class Output(NamedTuple):
    topic: str  # without the namespace
    partition: int
    value: bytes


class RetentionError(MobtreeError):
    """What was to be read has been deleted."""


def client_options(services: Services) -> dict[str, Any]:
    """What every aiokafka client needs to connect."""
    options: dict[str, Any] = {
        "bootstrap_servers": services.brokers,
        "client_id": "mobtree",
        "security_protocol": services.kafka_protocol,
        "request_timeout_ms": REQUEST_SECONDS * 1000,
    }
    if services.kafka_protocol.endswith("SSL"):
        try:
            options["ssl_context"] = context = ssl.create_default_context(cafile=services.kafka_ca_file)
            if services.kafka_cert_file:
                context.load_cert_chain(services.kafka_cert_file)
        except OSError as error:
            raise InputError(
                f"--kafka-ca-file or --kafka-cert-file cannot be used: {error.strerror}."
            ) from None
    if services.kafka_protocol.startswith("SASL"):
        password = credential("KAFKA_PASSWORD")
        if not (services.kafka_user and password):
            raise InputError(f"{services.kafka_protocol} needs --kafka-user and MOBTREE_KAFKA_PASSWORD.")
        options |= {
            "sasl_mechanism": services.kafka_mechanism,
            "sasl_plain_username": services.kafka_user,
            "sasl_plain_password": password,
        }
    return options


@asynccontextmanager
async def connect(services: Services, compression: str | None = None) -> AsyncIterator["Kafka"]:
    async with AsyncExitStack() as stack:
        with explained(services):
            kafka = Kafka(services, compression, stack)
            await kafka.start()
            yield kafka


class Kafka:
    """Topics are named without the namespace."""

    def __init__(self, services: Services, compression: str | None, stack: AsyncExitStack) -> None:
        self.services = services
        self._options, self._compression, self._stack = client_options(services), compression, stack
        self.admin = AIOKafkaAdminClient(**self._options)
        self._asker = self._consumer()  # for offsets only
        self._producer: Any = None
        self._starting_producer = asyncio.Lock()

    async def start(self) -> None:
        self._stack.push_async_callback(self.admin.close)
        self._stack.push_async_callback(self._asker.stop)
        with cause_of_refusal(self.services):
            await self.admin.start()
        await self._asker.start()
        await asyncio.sleep(0)  # a consumer that is stopped before its tasks have begun raises CancelledError

    async def partitions(self, topic: str) -> int:
        """0 if the topic does not exist."""
        # Brokers create a topic that is asked for by name, with the wrong settings; a listing creates nothing.
        name = self.services.topic(topic)
        if self._asker.partitions_for_topic(name) is None and name not in await self._asker.topics():
            return 0
        (found,) = await self.admin.describe_topics([name])
        if found["error_code"]:
            raise for_code(found["error_code"])(name)
        return len(found["partitions"])

    async def offsets(self, topic: str, partitions: int | None = None) -> list[range]:
        """For each partition, the offsets that it holds, up to the first open transaction."""
        wanted = await self._topic_partitions(topic, partitions)
        first, end = await self._asker.beginning_offsets(wanted), await self._asker.end_offsets(wanted)
        return [range(first[each], end[each]) for each in wanted]

    async def ends(self, topic: str, partitions: int | None = None) -> list[int]:
        wanted = await self._topic_partitions(topic, partitions)
        end = await self._asker.end_offsets(wanted)
        return [end[each] for each in wanted]

    async def send(self, outputs: Iterable[Output]) -> None:
        """Returns when all replicas have them. Those for one partition keep their order."""
        left = iter(outputs)
        while some := list(islice(left, _MESSAGES_IN_FLIGHT)):
            async with asyncio.timeout(self.services.outage_seconds):  # the producer itself never gives up
                sent = [await self.start_sending(output) for output in some]
                for failure in await asyncio.gather(*sent, return_exceptions=True):
                    if isinstance(failure, BaseException):
                        raise failure

    async def start_sending(self, output: Output) -> asyncio.Future[Any]:
        if self._producer is None:
            await self._start_producer()
        topic = self.services.topic(output.topic)
        sent: asyncio.Future[Any] = await self._producer.send(topic, output.value, partition=output.partition)
        return sent

    async def read(
        self, topic: str, ranges: Mapping[int, range] | None = None, *, follow: bool = False
    ) -> AsyncIterator[tuple[int, list[Record]]]:
        """Batches of each partition's range of offsets; by default, of all that is there. It joins no group."""
        if ranges is None:
            ranges = dict(enumerate(await self.offsets(topic)))
        name = self.services.topic(topic)
        left = {TopicPartition(name, number): span for number, span in ranges.items() if span or follow}
        if not left:
            return
        async with self._consumer() as consumer:
            consumer.assign(list(left))
            for partition, span in left.items():
                consumer.seek(partition, span.start)
            quiet = 0
            while left:
                try:
                    batches = await consumer.getmany(*left, timeout_ms=250)
                except OffsetOutOfRangeError:
                    raise RetentionError(f"Retention has deleted part of {name} that was needed.") from None
                for partition, span in list(left.items()):
                    records = batches.get(partition, [])
                    if not follow and await consumer.position(partition) >= span.stop:
                        records = [record for record in records if record.offset < span.stop]
                        consumer.pause(partition)
                        del left[partition]
                    if records:
                        yield partition.partition, records
                quiet = 0 if batches or follow else quiet + 1
                if quiet > 4 * REQUEST_SECONDS:
                    raise KafkaTimeoutError

    async def values(self, topic: str, ranges: Mapping[int, range] | None = None) -> list[bytes]:
        return [record.value async for _, records in self.read(topic, ranges) for record in records]

    async def _topic_partitions(self, topic: str, partitions: int | None) -> list[Any]:
        name = self.services.topic(topic)
        if not (partitions := partitions or await self.partitions(topic)):
            raise MobtreeError(
                f"The topic {name} does not exist. Check --namespace, or start `mobtree worker`."
            )
        return [TopicPartition(name, number) for number in range(partitions)]

    def _consumer(self) -> Any:
        return AIOKafkaConsumer(
            **self._options,
            enable_auto_commit=False,
            auto_offset_reset="none",
            isolation_level="read_committed",
            max_partition_fetch_bytes=_FETCH_BYTES,
            fetch_max_wait_ms=100,
        )

    async def _start_producer(self) -> None:
        async with self._starting_producer:
            if self._producer is None:
                producer = ordered_producer(
                    **self._options,
                    compression_type=self._compression,
                    max_batch_size=2**17,
                    max_request_size=_MAX_REQUEST_BYTES,
                )
                self._stack.push_async_callback(_stop_soon, producer)
                await producer.start()
                self._producer = producer


def ordered_producer(**options: Any) -> Any:
    """aiokafka drops a batch whose partition has long had no leader, and goes on with the next.

    A reader that got the next would take the dropped one, when it is sent again, for a repeat.
    """
    producer = AIOKafkaProducer(**options, enable_idempotence=True)
    producer._message_accumulator._batch_ttl = math.inf
    return producer


async def _stop_soon(producer: Any) -> None:
    """An idempotent producer retries without end, and so would its `stop` while the broker is away."""
    await asyncio.wait([asyncio.ensure_future(producer.stop())], timeout=2)
