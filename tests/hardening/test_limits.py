"""No message can stop intake or fill the worker's memory."""

import json
import resource
from random import Random

import psutil
import pytest
from aiokafka import AIOKafkaProducer

from mobtree_stream.checkins.limits import MAX_EVENTS_PER_MESSAGE, MAX_ID_BYTES, MAX_MESSAGE_BYTES
from streams.topics import ensure_topics
from tests.events import event, reasons, taken
from tests.hardening.fuzzing import Fuzzer

ROOM = MAX_MESSAGE_BYTES - 32
ARRAY = b"\xdd" + ROOM.to_bytes(4, "big")  # in MessagePack, of as many items as fit
MONSTERS = [
    (b" " * (MAX_MESSAGE_BYTES + 1), "message_too_large"),
    (json.dumps([{}] * (MAX_EVENTS_PER_MESSAGE + 1)).encode(), "message_too_large"),
    (ARRAY + b"\x80" * ROOM, "message_too_large"),
    (b"\x81\xa4user" + ARRAY + b"\x90" * ROOM, "message_too_large"),
    (b"[" * ROOM, "unreadable"),
    (b"\x91" * ROOM, "unreadable"),
    (b'{"user":' * (ROOM // 8), "unreadable"),
    (ARRAY * (ROOM // 5), "unreadable"),
    (b'{"user":' + b"1" * ROOM + b"}", "unreadable"),
    (json.dumps(event("u" * (MAX_ID_BYTES + 1))).encode(), "bad_user"),
]


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="needs Linux's limits on another process")
def test_monsters_are_refused_under_a_cap_on_memory_and_time_and_the_next_event_is_accepted(live):
    live.set(partitions=1, shards=1)

    async def send(kafka):
        await ensure_topics(kafka, ["checkins"])
        async with AIOKafkaProducer(  # compressed, they pass Kafka's own limit
            bootstrap_servers=live.services.brokers, compression_type="zstd", max_request_size=2**24
        ) as producer:
            for value in [*(monster for monster, _ in MONSTERS), json.dumps(event()).encode()]:
                await producer.send_and_wait(live.services.topic("checkins"), value)

    live.send([event("first")])  # whatever has to be compiled is not held against the cap
    worker = psutil.Process(live.worker().pid)
    live.caught_up()
    data, seconds = worker.memory_info().data + 2**30, int(sum(worker.cpu_times()[:2])) + 30
    worker.rlimit(resource.RLIMIT_DATA, (data, data))
    worker.rlimit(resource.RLIMIT_CPU, (seconds, seconds))
    live.with_kafka(send)
    assert live.caught_up()["events"]["accepted"] == 2
    assert [reject["reason"] for reject in live.tail("rejects")] == [reason for _, reason in MONSTERS]


def test_a_control_record_from_the_future_closes_nothing():
    result = taken([b'{"mobtree":"control","kind":"flush","through":"2099-01-01"}', event()])
    assert (reasons(result), len(result.visits), result.flushes) == (["no_user"], 1, [])


def test_damaged_messages_give_only_visits_and_rejects():
    fuzzer = Fuzzer()
    accounts = [fuzzer.check(fuzzer.batch(Random(seed))) for seed in range(60)]
    assert len({reason for account in accounts for reason in account.rejects}) > 10
