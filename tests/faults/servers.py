"""A Kafka and a Redis of our own, and what can happen to them."""

import asyncio
import os
import signal
import subprocess

import redis

from tests.live import ROOT, read_env


class Servers:
    """With `only`, just that one."""

    def __init__(self, folder, *only):
        self.folder, self._only = folder, only

    def __enter__(self):
        self.control("up", *self._only)
        self.env = read_env(self.folder)
        self.redis = redis.Redis.from_url(self.env["MOBTREE_REDIS"])
        return self

    def __exit__(self, *_error):
        self.control("down")

    def control(self, action, *only):
        done = subprocess.run([ROOT / "deploy" / "services", action, self.folder, *only], capture_output=True)
        assert done.returncode == 0, done.stderr

    def kill(self, name):
        os.kill(int((self.folder / f"{name}.pid").read_text().split()[0]), signal.SIGKILL)
        self.control("down", name)

    async def kafka_restart(self):
        await asyncio.to_thread(self.control, "down", "kafka")
        await asyncio.to_thread(self.control, "up", "kafka")

    async def redis_restart(self):
        await asyncio.to_thread(self.control, "down", "redis")
        await self._redis_returns()

    async def redis_kill(self):
        await asyncio.to_thread(self.kill, "redis")
        await self._redis_returns()

    async def redis_goes_back(self):
        """Its machine loses power, and with it the writes of the last seconds."""
        (log,) = (self.folder / "appendonlydir").glob("*.incr.aof")
        size = log.stat().st_size
        await asyncio.sleep(2)
        await asyncio.to_thread(self.kill, "redis")
        os.truncate(log, size)
        await self._redis_returns()

    async def redis_full(self):
        self.redis.config_set("maxmemory", 1)
        await asyncio.sleep(4)
        self.redis.config_set("maxmemory", 0)

    async def _redis_returns(self):
        await asyncio.sleep(1)
        await asyncio.to_thread(self.control, "up", "redis")


SERVER_FAULTS = ("kafka_restart", "redis_restart", "redis_kill", "redis_goes_back", "redis_full")
