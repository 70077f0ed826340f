"""A plain Faust agent with one Redis round trip for each event. It stores the user's state and never reads it."""

import os

import faust
import job
import msgspec
import redis.asyncio
import uvloop

uvloop.install()
app = faust.App(
    job.OUTPUT,
    broker=f"kafka://{job.KAFKA}",
    web_enabled=False,
    topic_allow_declare=False,
    topic_disable_leader=True,
    stream_recovery_delay=0,
    broker_max_poll_records=10_000,
    stream_buffer_maxsize=100_000,
    producer_linger=0.05,
)
output = app.topic(job.OUTPUT, value_serializer="raw")


@app.agent(app.topic(job.INPUT, value_serializer="raw", key_serializer="raw"))
async def encode(stream):
    store, users = redis.asyncio.from_url(os.environ["MOBTREE_REDIS"]), {}
    job.tune_collector()
    async for count, value in stream.enumerate(1):
        if visit := job.visit_of(value):
            state = users.setdefault(visit[0], ({}, [0, 0, {}]))
            if days := job.add(visit, *state):
                await output.send(value=msgspec.msgpack.encode(days))
            await store.hset(job.OUTPUT, visit[0], msgspec.msgpack.encode(state))
        if count == job.EVENTS:
            await app.producer.flush()
            await app.producer.stop()
            os._exit(0)


faust.Worker(app, loglevel="ERROR", quiet=True).execute_from_commandline()
