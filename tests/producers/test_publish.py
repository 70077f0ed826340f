"""`mobtree publish`, and the settings for producers that cannot be changed."""

import asyncio
import json
from types import SimpleNamespace

import msgpack
import polars as pl
from aiokafka import AIOKafkaProducer
from click.testing import CliRunner

from mobtree_stream.simulate import simulate
from streams import logs, publish
from streams.cli import mobtree
from tests.live import by_date_and_user, json_lines


def messages(live):
    async def read(kafka):
        return [(number, record) async for number, records in kafka.read("checkins") for record in records]

    return live.with_kafka(read)


def test_a_shuffled_backfill_and_a_foreign_producer_share_a_topic_with_its_own_names(live):
    # Their "place" is our user, so our place must not be looked for under its own name.
    live.set(
        input_topic=f"theirs-{live.services.namespace}", fields="user=place,time=ts,place=venue", shards=2
    )
    *history, today = simulate(40, 41)
    pl.concat(history).sample(fraction=1, shuffle=True, seed=0).write_csv(live.folder / "history.csv")
    today.write_csv(live.folder / "today.csv")
    assert live.json("publish", "history.csv")["topic"] == live.env["MOBTREE_INPUT_TOPIC"]
    theirs = today.rename({"user": "place", "time": "ts", "place": "venue"}).with_columns(
        user=pl.lit("decoy")
    )

    async def send(_kafka):
        async with AIOKafkaProducer(bootstrap_servers=live.services.brokers) as producer:
            await producer.send(live.env["MOBTREE_INPUT_TOPIC"], json.dumps(theirs.to_dicts()).encode())

    live.worker("--audit-every-days", 0, "--period-days", 366)
    live.with_kafka(send)
    events = live.json("flush")["events"]
    assert events["accepted"] == events["received"] == sum(map(len, history)) + len(today)
    expected = json_lines(live.run("encode", "history.csv", "today.csv").stdout)
    assert by_date_and_user(live.tail("days")) == by_date_and_user(expected)
    assert f"{live.services.namespace}.checkins" not in live.with_kafka(
        lambda kafka: kafka.admin.list_topics()
    )


def test_a_rate_holds_events_back_and_each_partition_is_in_order(live, monkeypatch):
    pl.concat(simulate(10, 1, kind="dense")).head(200).reverse().write_csv(live.folder / "city.csv")
    waits, sleep = [], asyncio.sleep

    async def wait(seconds):
        waits.append(seconds)
        await sleep(0)

    # The clock stands still, so each wait says when its events are due.
    monkeypatch.setattr(publish, "asyncio", SimpleNamespace(sleep=wait))
    monkeypatch.setattr(publish, "time", SimpleNamespace(monotonic=lambda: 0))
    monkeypatch.setattr(logs, "set_up", lambda _form: None)
    done = CliRunner().invoke(
        mobtree, ["publish", str(live.folder / "city.csv"), "--rate", "100"], env=live.env
    )
    assert done.exit_code == 0, done.output
    assert waits == [sent / 100 for sent in range(0, 200, 10)]
    found = [(number, msgpack.unpackb(record.value)["time"]) for number, record in messages(live)]
    for partition in range(4):
        times = [each for number, some in found if number == partition for each in some]
        assert len(times) == 50
        assert times == sorted(times)


def test_a_field_whose_name_is_taken_is_not_sent(live):
    pl.concat(simulate(2, 1, kind="dense")).write_csv(live.folder / "city.csv")
    live.run("publish", "city.csv", "--fields", "user=place")
    assert {tuple(msgpack.unpackb(record.value)) for _, record in messages(live)} == {
        ("place", "time", "lat", "lon")
    }
    assert "one name" in live.run("publish", "city.csv", "--fields", "user=id,place=id", code=2).stderr
