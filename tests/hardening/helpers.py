from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete

from mobtree_stream.settings import Settings
from streams.joining import join_namespace
from streams.store import Store
from streams.topics import ensure_topics
from tests.events import event
from tests.live import until


def join(live, secret=None, **settings):
    """Make the checks of a starting worker, and found the namespace if it is new."""

    async def start(kafka):
        await ensure_topics(kafka)
        ours = secret or live.env["MOBTREE_SECRET"].encode()
        await join_namespace(kafka, Store(kafka.services), Settings(**settings), ours)

    live.with_kafka(start)


def on(day, users=range(3)):
    """One event of each user at noon on a day of March 2024."""
    return [event(user, f"2024-03-{day:02}T12:00:00Z") for user in users]


def expire(live, topic, partition, before):
    """Do what retention does."""
    deleted = {TopicPartition(live.services.topic(topic), partition): RecordsToDelete(before_offset=before)}
    live.with_kafka(lambda kafka: kafka.admin.delete_records(deleted))


def stop(worker):
    until(lambda: "Working as" in worker.log.read_text())
    worker.terminate()
    assert worker.wait(60) == 0


def last_words(worker, code):
    assert worker.wait(120) == code
    return worker.log.read_text().splitlines()[-1]


def contents(redis, pattern="*"):
    """Every key, field and value, end to end."""
    read = {
        b"string": lambda key: [redis.get(key) or b""],
        b"hash": lambda key: [part for pair in redis.hgetall(key).items() for part in pair],
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"set": redis.smembers,
        b"none": lambda _key: [],
    }
    return b"\n".join(part for key in redis.keys(pattern) for part in [key, *read[redis.type(key)](key)])
