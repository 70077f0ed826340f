"""Bytewax, batched by hand: whole batches go to 16 shards, and days leave in batches. Snapshots recover it."""

import os
import tempfile
from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
import job
import msgspec
from bytewax.connectors.kafka import KafkaSink, KafkaSinkMessage, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main


def by_shard(messages):
    shards = {digit: [] for digit in "0123456789abcdef"}
    for message in messages:
        if visit := job.visit_of(message.value):
            shards[visit[0][-1]].append(visit)
    return shards.items()


class Shard(op.StatefulBatchLogic):
    def __init__(self, snapshot):
        self.users = msgspec.msgpack.decode(snapshot) if snapshot else {}

    def on_batch(self, batches):
        users, days, add = self.users, [], job.add
        for batch in batches:
            for visit in batch:
                if (state := users.get(visit[0])) is None:
                    state = users[visit[0]] = ({}, [0, 0, {}])
                days += add(visit, *state)
        parts = (days[first : first + 5000] for first in range(0, len(days), 5000))
        return [KafkaSinkMessage(None, msgspec.msgpack.encode(part)) for part in parts], self.RETAIN

    def snapshot(self):
        return msgspec.msgpack.encode(self.users)


flow = Dataflow("days")
messages = op.input("in", flow, KafkaSource([job.KAFKA], [job.INPUT], tail=False, batch_size=20_000))
days = op.stateful_batch("days", op.flat_map_batch("shard", messages, by_shard), Shard)
op.output("out", op.key_rm("plain", days), KafkaSink([job.KAFKA], job.OUTPUT))

with tempfile.TemporaryDirectory(dir=os.environ["RIVAL_FOLDER"]) as folder:
    init_db_dir(Path(folder), 1)
    job.tune_collector()
    recovery = RecoveryConfig(Path(folder), backup_interval=timedelta(0))
    cli_main(flow, epoch_interval=timedelta(seconds=10), recovery_config=recovery)
