"""What a worker checks, and writes, before it works in a namespace."""

import logging

from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings
from streams.kafka import Kafka
from streams.ledger import Founding, Ledger
from streams.services import OutageError
from streams.store import Store, lost_state, starting_offsets

_log = logging.getLogger(__name__)


async def join_namespace(kafka: Kafka, store: Store, settings: Settings, secret: bytes) -> Ledger:
    """Found the namespace, or make sure that this worker agrees with it. Redis is written first."""
    check_redis(store)
    ledger, key = await Ledger(kafka).refresh(), store.key("namespace")
    if ledger.founding is None:
        starts = starting_offsets(store, "intake", [span.start for span in await kafka.offsets("checkins")])
        store.run([*starts, ("SET", key, pack(Founding.of(settings, kafka.services, secret)), "NX")])
    if (stored := store.ask("GET", key)) is None:
        raise lost_state(kafka.services)
    founding = unpack(stored, Founding)
    for each in (ledger.founding or founding, founding):
        each.require(settings, kafka.services, secret)
    if ledger.founding is None:
        await ledger.append(founding)
    return ledger


def check_redis(store: Store) -> None:
    """By INFO, as managed services forbid CONFIG. The volatile policies spare our state, which has no timer."""
    try:
        info = store.ask("INFO")
    except OutageError:
        raise
    except MobtreeError:
        store.ask("PING")
        _log.warning(
            "Redis does not answer INFO, so its eviction policy is not checked. It must be noeviction."
        )
        return
    if (policy := str(info.get("maxmemory_policy"))).startswith("allkeys"):
        raise InputError(f"Redis may evict state: its maxmemory-policy is {policy}. Set it to noeviction.")
    if not info.get("aof_enabled"):
        _log.warning("Redis has appendonly off, so a restart of Redis may need `mobtree rebuild`.")
