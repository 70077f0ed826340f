"""Quix Streams with its RocksDB store and changelog. A visit touches the rank table only when a date closes."""

import os
import tempfile

import job
import msgspec
from quixstreams import Application
from quixstreams.state.rocksdb import RocksDBOptions


def days_of(value, state):
    if not (visit := job.visit_of(value)):
        return ()
    open_dates = state.get("open") or {}
    closing = visit[1] not in open_dates and open_dates
    history = (state.get("history") or [0, 0, {}]) if closing else None
    days = job.add(visit, open_dates, history)
    state.set("open", open_dates)
    if not days:
        return ()
    state.set("history", history)
    return (msgspec.msgpack.encode(days),)


with tempfile.TemporaryDirectory(dir=os.environ["RIVAL_FOLDER"]) as folder:
    app = Application(
        job.KAFKA,
        consumer_group=job.OUTPUT,
        auto_offset_reset="earliest",
        state_dir=folder,
        loglevel="ERROR",
        rocksdb_options=RocksDBOptions(dumps=msgspec.msgpack.encode, loads=msgspec.msgpack.decode),
        producer_extra_config={"linger.ms": 100},
    )
    stream = app.dataframe(app.topic(job.INPUT, value_deserializer="bytes"))
    stream.apply(days_of, stateful=True, expand=True).to_topic(
        app.topic(job.OUTPUT, value_serializer="bytes")
    )
    job.tune_collector()
    app.run(timeout=2)
