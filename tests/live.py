"""Drives the `mobtree` command as its users do, with real worker processes."""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from aiokafka import AIOKafkaProducer

from streams.kafka import connect
from streams.operations import Namespace
from streams.services import Services
from streams.store import Store
from streams.topics import ensure_topics

ROOT = Path(__file__).parent.parent
MOBTREE = Path(sys.executable).with_name("mobtree")


def read_env(folder):
    """What `deploy/services up` wrote, but one secret for all runs: it breaks ties, and so can tip a release."""
    lines = (folder / "env").read_text().splitlines()
    written = dict(line.removeprefix("export ").split("=", 1) for line in lines)
    return written | {"MOBTREE_SECRET": "the-secret-of-every-test-run"}


def until(condition, seconds=90):
    """Wait for a true value and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)
    return value


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def by_date_and_user(days):
    return sorted(days, key=lambda day: (day["date"], day["user"]))


class Live:
    """One namespace. Leaving the `with` block ends the workers that it started."""

    def __init__(self, env, folder):
        self.env, self.folder, self.workers = dict(env), folder, []

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        for worker in self.workers:
            worker.kill()
            worker.wait()
            print(worker.log.read_text()[-3000:])

    def set(self, **settings):
        """Settings for every later command."""
        self.env |= {f"MOBTREE_{name.upper()}": str(value) for name, value in settings.items()}

    @property
    def services(self):
        env = self.env
        return Services(
            namespace=env["MOBTREE_NAMESPACE"],
            kafka=env["MOBTREE_KAFKA"],
            redis=env["MOBTREE_REDIS"],
            partitions=int(env.get("MOBTREE_PARTITIONS", 4)),
            shards=int(env.get("MOBTREE_SHARDS", 16)),
        )

    @property
    def redis(self):
        return Store(self.services).redis

    def run(self, *arguments, code=0):
        done = subprocess.run(
            [MOBTREE, *map(str, arguments)],
            env=os.environ | self.env,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def tail(self, topic):
        return json_lines(self.run("tail", topic).stdout)

    def worker(self, *arguments):
        log = self.folder / f"worker-{len(self.workers)}.log"
        with log.open("wb") as file:
            command = [MOBTREE, "worker", *map(str, arguments)]
            worker = subprocess.Popen(
                command, env=os.environ | self.env, cwd=self.folder, stdout=file, stderr=file
            )
        worker.log = log
        self.workers.append(worker)
        return worker

    def with_kafka(self, work):
        """The result of `await work(kafka)`."""

        async def connected():
            async with connect(self.services) as kafka:
                return await work(kafka)

        return asyncio.run(connected())

    def send(self, values, partition=0):
        """Send as an outside producer would. Bytes and None go as they are, all else as JSON."""

        async def produce(kafka):
            await ensure_topics(kafka, ["checkins"])
            async with AIOKafkaProducer(
                bootstrap_servers=self.services.brokers, enable_idempotence=True
            ) as producer:
                for value in values:
                    data = value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
                    await producer.send(self.services.topic("checkins"), data, key=b"k", partition=partition)

        self.with_kafka(produce)

    def caught_up(self):
        """The status, once all that has been sent is through every role."""

        async def wait(kafka):
            namespace = await Namespace.open(kafka, wait=True)
            await namespace.catch_up()
            return (await namespace.look()).to_json()

        return self.with_kafka(wait)
