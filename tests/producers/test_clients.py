"""Other people's producers, with a real worker."""

import json
import os
import subprocess
import sys
from itertools import product

import polars as pl
import pytest
from aiokafka.record.memory_records import MemoryRecords

from mobtree_stream.simulate import simulate
from streams.topics import ensure_topics
from tests.live import ROOT, by_date_and_user, json_lines
from tests.ops.tools import program

CODECS = {"gzip": 1, "snappy": 2, "lz4": 3, "zstd": 4}  # as Kafka numbers them in a batch's header


@pytest.fixture(scope="module")
def java():
    jars = subprocess.run([ROOT / "deploy/services", "classpath"], capture_output=True, text=True, check=True)
    quick = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return [program("java"), *quick, "-cp", jars.stdout.strip()]


def command_of(client, codec, keyed, services, java):
    topic = services.topic("checkins")
    if client == "kcat":
        keys = ["-K", "\t"] * keyed
        return [
            program("kcat"),
            "-P",
            "-b",
            services.kafka,
            "-t",
            topic,
            "-z",
            codec,
            "-X",
            "linger.ms=500",
            *keys,
        ]
    return [
        *(*java, "org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", services.kafka),
        *("--topic", topic, "--compression-codec", codec, "--reader-property", f"parse.key={keyed}"),
    ]


def test_the_console_producer_and_kcat_give_the_same_days_with_any_codec_and_keys(live, java, tmp_path):
    """Each of the 16 ways sends the same city, under user names of its own, and must give the days of a file."""
    city = pl.concat(simulate(30, 6)).drop("routine")
    ways = list(product(("java", "kcat"), CODECS, (False, True)))
    live.set(grace_hours=24 * 7, shards=2)  # each way starts again from the first date
    live.with_kafka(lambda kafka: ensure_topics(kafka, ["checkins"]))
    sent = []
    for number, (client, codec, keyed) in enumerate(ways):
        events = city.with_columns(user=pl.format(f"{number}/{{}}", "user")).to_dicts()
        lines = "".join(f"{each['user']}\t" * keyed + json.dumps(each) + "\n" for each in events)
        subprocess.run(
            command_of(client, codec, keyed, live.services, java), input=lines, text=True, check=True
        )
        sent += events
    live.worker("--audit-every-days", 0)
    events = live.json("flush")["events"]
    assert events["accepted"] == events["received"] == len(ways) * len(city)

    (live.folder / "sent.jsonl").write_text("\n".join(map(json.dumps, sent)))
    expected = json_lines(live.run("encode", "sent.jsonl").stdout)
    assert len({day["user"] for day in expected}) == len(ways) * city["user"].n_unique()
    assert by_date_and_user(live.tail("days")) == by_date_and_user(expected)

    # A client may quietly leave its batches uncompressed, so look at what the broker wrote.
    found = {
        (ways[int(json.loads(record.value)["user"].split("/")[0])], batch.compression_type, bool(record.key))
        for batch in stored(live, tmp_path.parent)
        for record in batch
        if b'"user"' in record.value
    }
    assert found >= {(way, CODECS[way[1]], way[2]) for way in ways}


def stored(live, folder):
    """The batches of the input, from the broker's own files."""
    for path in folder.glob(f"services*/kafka/{live.services.topic('checkins')}-*/*.log"):
        records = MemoryRecords(path.read_bytes())
        while records.has_next():
            yield records.next_batch()


def test_the_examples_send_events_that_are_accepted(live, java):
    live.set(shards=2)
    live.worker()
    examples = ROOT / "examples"
    for command in (
        [sys.executable, examples / "send_checkins.py"],
        [examples / "kcat.sh"],
        [*java, examples / "SendCheckins.java"],
    ):
        subprocess.run(command, env=os.environ | live.env, check=True)
    events = live.caught_up()["events"]
    assert events["accepted"] == events["received"] == 6
