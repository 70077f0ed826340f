"""The namespace's state in Redis, and the fenced write that changes it.

NAMESPACE:namespace            what is fixed for the namespace
NAMESPACE:ROLE:N               hash: the `epoch`, input `offset` and `state` of a role's partition
NAMESPACE:ROLE:N:open:DATE     list: the visits or days of a date that is still open
NAMESPACE:ranks:N              hash: a shard's rank tables, by user
NAMESPACE:spans                hash: where a date's events lie in the input, by DATE:PARTITION
NAMESPACE:tree                 the live tree
NAMESPACE:release              the last release, stored before it is published
NAMESPACE:auditing             there while an audit runs; no state, and it has a timer
NAMESPACE:webhook              set: the alerts that the webhook has taken
NAMESPACE:RECEIVER:TURN        a worker's turn at sending alerts; no state, and it has a timer
"""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.packing import unpack
from streams.services import OutageError, Services, credential

Command = tuple[Any, ...]
_State = TypeVar("_State")
_TIMEOUT_SECONDS = 15


class FencedError(Exception):
    """Someone else has taken the partition, or Redis has gone back to an earlier state."""


@dataclass
class Claim:
    """The right to write one partition's state, until it is given a new epoch."""

    key: str
    epoch: int  # random: a counter could give the same number twice if Redis lost its last writes
    offset: int  # the next to read
    writes: int  # so far, under all epochs; it tells if Redis has gone back

    def matches(self, stored: Sequence[bytes | None]) -> bool:
        return [int(value or 0) for value in stored] == [self.epoch, self.writes]


class Store:
    def __init__(self, services: Services) -> None:
        self._services = services
        address = services.redis.partition("://")[2].rpartition("@")[2].partition("?")[0]
        self._where = f"Redis at {address}"
        options = {"ssl_ca_certs": services.redis_ca_file} if services.redis.startswith("rediss:") else {}
        try:
            self.redis: Any = redis.Redis.from_url(
                services.redis,
                password=credential("REDIS_PASSWORD"),
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=5,
                retry=Retry(NoBackoff(), 0),  # after a failure the state is read again, never written blind
                protocol=2,
                **options,
            )
        except ValueError:
            raise InputError(
                "--redis (MOBTREE_REDIS) must be a URL such as redis://127.0.0.1:6379/0."
            ) from None

    def key(self, *parts: object) -> str:
        return ":".join(map(str, (self._services.namespace, *parts)))

    def claim(self, role: str, partition: int) -> tuple[Claim, bytes | None]:
        """Begin an epoch, which fences every earlier holder, and read the state in the same step."""
        key, epoch = self.key(role, partition), 1 + secrets.randbits(62)
        _, (offset, writes, state), founded = self.run(
            [
                ("HSET", key, "epoch", epoch),
                ("HMGET", key, "offset", "writes", "state"),
                ("EXISTS", self.key("namespace")),
            ]
        )
        if not founded:
            raise lost_state(self._services)
        return Claim(key, epoch, int(offset or 0), int(writes or 0)), state

    def holds(self, claim: Claim) -> bool:
        """If so, all that was read under the claim until now was its own."""
        return claim.matches(self.ask("HMGET", claim.key, "epoch", "writes"))

    def commit(self, claim: Claim, offset: int, state: bytes, commands: Sequence[Command]) -> None:
        """Write the state, the offset and all that goes with them at once, or nothing."""
        with self.explained(), self.redis.pipeline() as pipe:
            pipe.watch(claim.key)
            if not claim.matches(pipe.hmget(claim.key, "epoch", "writes")):
                raise FencedError
            pipe.multi()
            for command in commands:
                pipe.execute_command(*command)
            pipe.hset(claim.key, mapping={"offset": offset, "writes": claim.writes + 1, "state": state})
            try:
                pipe.execute()
            except redis.WatchError as error:
                if not error.__context__:  # or it stands for a broken connection
                    raise FencedError from None
                raise
        claim.offset, claim.writes = offset, claim.writes + 1

    def states(self, role: str, partitions: int, kind: type[_State]) -> list[tuple[int, _State]]:
        """Each partition's offset and state, all of one moment, for onlookers."""
        rows = self.run(
            [("HMGET", self.key(role, number), "offset", "state") for number in range(partitions)]
        )
        return [(int(offset or 0), unpack(state, kind) if state else kind()) for offset, state in rows]

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """Several commands as one step."""
        with self.explained(), self.redis.pipeline() as pipe:
            for command in commands:
                pipe.execute_command(*command)
            return list(pipe.execute())

    def ask(self, *command: Any) -> Any:
        with self.explained():
            return self.redis.execute_command(*command)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turns the client's errors into one line that names the setting, and no password, key or value."""
        where = self._where
        try:
            yield
        except redis.AuthenticationError:
            raise MobtreeError(
                f"{where} refused the login. Check MOBTREE_REDIS_PASSWORD and --redis."
            ) from None
        except redis.OutOfMemoryError:
            raise OutageError(f"{where} is full. Raise its maxmemory; nothing is lost meanwhile.") from None
        except (
            redis.ConnectionError,
            redis.TimeoutError,
            redis.ReadOnlyError,
            redis.InvalidResponse,
            redis.WatchError,
        ) as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise MobtreeError(
                    f"The certificate of {where} is not trusted. Set --redis-ca-file."
                ) from None
            raise OutageError(
                f"{where} does not answer. Start it, or set --redis (MOBTREE_REDIS), with rediss:// if it uses TLS."
            ) from None
        except redis.RedisError as error:
            cause = str(error).rpartition("caused error: ")[2]
            raise MobtreeError(
                f"{where} refused a command: {cause}. Check --redis (MOBTREE_REDIS)."
            ) from None


def starting_offsets(store: Store, role: str, offsets: Sequence[int]) -> list[Command]:
    """Where a role begins. Whatever retention deletes after these, unread, is a gap."""
    return [("HSETNX", store.key(role, number), "offset", offset) for number, offset in enumerate(offsets)]


def lost_state(services: Services) -> MobtreeError:
    return MobtreeError(
        f"Redis has no state for the namespace {services.namespace}, though Kafka has its topics. Check --redis "
        "(MOBTREE_REDIS); if the state is lost, stop all workers and run `mobtree rebuild`."
    )
