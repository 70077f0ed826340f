"""Each hook into Faust and aiokafka, on a real broker. An upgrade of either must pass these."""

import asyncio
from contextlib import asynccontextmanager

import psutil
import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import GroupAuthorizationFailedError
from aiokafka.structs import ConsumerRecord

from streams.batching import BATCH_BYTES, Batch, BatchApp
from streams.kafka import Output, ordered_producer
from streams.topics import ensure_topics


class Recorder:
    """Leases that keep their offsets in memory, and every batch that reaches the agent."""

    def __init__(self):
        self.at, self.out, self.batches, self.resets = {}, set(), [], 0
        self.assigned, self.start, self.proceed = set(), 0, asyncio.Event()
        self.proceed.set()

    def reset(self):
        self.out.clear()
        self.resets += 1

    async def ready(self, assigned):
        self.assigned = set(assigned)
        offsets = {tp: self.at.setdefault(tp, self.start) for tp in self.assigned - self.out}
        return {tp: Batch(*tp, offset, offset, lease=tp) for tp, offset in offsets.items()}

    def hand_out(self, batch):
        if batch.end != batch.start:
            self.out.add(batch.lease)
        return batch.end != batch.start

    def busy(self):
        return bool(self.out)

    def offsets(self):
        return dict(self.at)

    async def agent(self, stream):
        async for batch in stream:
            self.batches.append(batch)
            await self.proceed.wait()
            self.at[batch.lease] = batch.end
            self.out.discard(batch.lease)

    @property
    def values(self):
        return [record.value for batch in self.batches for record in batch.records]


@asynccontextmanager
async def consuming(kafka, topic="checkins", start=0):
    recorder = Recorder()
    recorder.start, recorder.app = start, BatchApp(kafka.services, recorder)
    recorder.app.agent(recorder.app.batches(kafka.services.topic(topic)), name=topic)(recorder.agent)
    await recorder.app.start()
    try:
        yield recorder
    finally:
        recorder.proceed.set()
        await recorder.app.stop()


async def eventually(condition):
    async with asyncio.timeout(90):
        while not condition():
            await asyncio.sleep(0.02)


async def put(kafka, *values):
    await kafka.send(Output("checkins", 0, value) for value in values)


@pytest.fixture
def run(live):
    live.set(partitions=1)

    async def prepared(kafka, test):
        await ensure_topics(kafka, ["checkins", "days"])
        await test(kafka)

    return lambda test: live.with_kafka(lambda kafka: prepared(kafka, test))


def test_an_agent_gets_a_whole_fetch_undecoded_and_unwrapped(run):
    @run
    async def _(kafka):
        values = [b"{oops", b"\xff", b"", *(b"%d" % number for number in range(500))]
        await put(kafka, *values)
        async with consuming(kafka) as seen:
            await eventually(lambda: seen.batches)
        (batch,) = seen.batches
        assert (seen.values, batch.start, batch.end) == (values, 0, len(values))
        assert not isinstance(batch.records[0], ConsumerRecord)
        assert "oops" not in repr(batch)


def test_no_port_is_opened_and_no_topic_is_made(run):
    def listening():
        return {
            each.laddr for each in psutil.Process().net_connections() if each.status == psutil.CONN_LISTEN
        }

    @run
    async def _(kafka):
        before = listening(), set(await kafka.admin.list_topics())
        async with consuming(kafka) as seen:
            await eventually(lambda: seen.assigned)
            assert (listening(), set(await kafka.admin.list_topics())) == before


def test_our_offset_is_copied_to_the_group_and_the_groups_is_never_used(run):
    @run
    async def _(kafka):
        await put(kafka, b"a", b"b", b"c")
        async with consuming(kafka) as seen:
            await eventually(lambda: list(seen.at.values()) == [3])
            await seen.app.consumer.commit()
        committed = await kafka.admin.list_consumer_group_offsets(kafka.services.namespace)
        assert committed[TopicPartition(kafka.services.topic("checkins"), 0)].offset == 3
        async with consuming(kafka, start=1) as again:
            await eventually(lambda: again.batches)
        assert again.values == [b"b", b"c"]


def test_a_batch_can_be_read_again_from_an_earlier_offset(run):
    @run
    async def _(kafka):
        await put(kafka, b"a", b"b", b"c")
        async with consuming(kafka, start=2) as seen:
            await eventually(lambda: list(seen.at.values()) == [3])
            seen.at = dict.fromkeys(seen.at, 0)
            await eventually(lambda: len(seen.values) == 4)
        assert seen.values == [b"c", b"a", b"b", b"c"]


def test_a_slow_agent_gets_one_batch_at_a_time(run):
    @run
    async def _(kafka):
        async with consuming(kafka) as seen:
            seen.proceed.clear()
            await put(kafka, b"first")
            await eventually(lambda: seen.batches)
            for value in (b"second", b"third"):
                await put(kafka, value)
                await asyncio.sleep(0.3)
            assert seen.values == [b"first"]
            seen.proceed.set()
            await eventually(lambda: len(seen.values) == 3)
        assert seen.values == [b"first", b"second", b"third"]


def test_aborted_messages_are_passed_over(run):
    @run
    async def _(kafka):
        topic = kafka.services.topic("checkins")
        async with AIOKafkaProducer(
            bootstrap_servers=kafka.services.brokers, transactional_id=topic
        ) as producer:
            for value, end in (
                (b"kept", producer.commit_transaction),
                (b"aborted", producer.abort_transaction),
            ):
                await producer.begin_transaction()
                await producer.send_and_wait(topic, value)
                await end()
        async with consuming(kafka) as seen:
            await eventually(lambda: list(seen.at.values()) == [4])  # two messages and two markers
        assert seen.values == [b"kept"]


def test_compression_cannot_make_a_batch_large(run):
    @run
    async def _(kafka):
        values = [bytes([number]) * 900_000 for number in range(30)]
        async with AIOKafkaProducer(
            bootstrap_servers=kafka.services.brokers, compression_type="zstd"
        ) as producer:
            for value in values:
                await producer.send(kafka.services.topic("checkins"), value)
        async with consuming(kafka) as seen:
            await eventually(lambda: list(seen.at.values()) == [30])
        assert seen.values == values
        assert max(len(batch.records) for batch in seen.batches) == BATCH_BYTES // 900_000 + 1


def test_workers_with_other_roles_share_a_group_and_each_rebalance_resets_the_leases(run):
    @run
    async def _(kafka):
        async with consuming(kafka) as first:
            await eventually(lambda: first.assigned)
            resets = first.resets
            assert resets > 0
            async with consuming(kafka, "days") as second:
                await eventually(
                    lambda: second.assigned and first.resets >= resets + 2
                )  # its start and its end
                await put(kafka, b"after")
                await eventually(lambda: first.values == [b"after"])
                assert {tp.topic for tp in second.assigned} == {kafka.services.topic("days")}


def test_a_fatal_group_error_crashes_the_app(run):
    @run
    async def _(kafka):
        async with consuming(kafka) as seen:
            await eventually(lambda: seen.assigned)
            thread, failure = seen.app.consumer._thread, GroupAuthorizationFailedError()

            async def fail():
                thread._consumer._coordinator._push_error_to_user(failure).close()

            await thread.call_thread(fail)
            await eventually(lambda: isinstance(seen.app.crash_reason, type(failure)))


def test_a_batch_waits_for_a_leader_however_long_that_takes(run, monkeypatch):
    @run
    async def _(kafka):
        topic = kafka.services.topic("checkins")
        async with ordered_producer(bootstrap_servers=kafka.services.brokers) as producer:
            await producer.partitions_for(topic)
            with monkeypatch.context() as leaderless:
                leaderless.setattr(producer.client.cluster, "leader_for_partition", lambda _partition: -1)
                sent = await producer.send(topic, b"waited", partition=0)
                ((batch,),) = producer._message_accumulator._batches.values()
                batch._ctime -= 3600
                await asyncio.sleep(1)
            await sent
        assert await kafka.values("checkins") == [b"waited"]
