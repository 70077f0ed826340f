"""A look at the whole namespace, from Redis's state and Kafka's offsets. It changes nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from mobtree_stream.account import Account
from mobtree_stream.dates import NO_DATE, to_date
from mobtree_stream.days.shard import ShardState
from mobtree_stream.intake import IntakeState
from streams.agents.monitor import MonitorState
from streams.agents.roles import ROLES
from streams.agents.tree import TreeState
from streams.kafka import Kafka
from streams.store import Store, lost_state


@dataclass(frozen=True)
class Snapshot:
    intake: list[IntakeState]
    shards: list[ShardState]
    tree: TreeState
    monitor: MonitorState
    offsets: dict[str, list[int]]  # by role: the next offset of each partition
    lag: dict[str, list[int]]  # by role: the unread messages of each partition

    @property
    def latest(self) -> int:
        """The latest date that holds an event, as far as intake has read."""
        return max(state.time.latest for state in self.intake)

    def to_json(self, gaps: Iterable[dict[str, Any]] = ()) -> dict[str, Any]:
        accounts = [state.account for state in self.intake] + [state.account for state in self.shards]
        open_dates = sorted({date for shard in self.shards for date in shard.open_dates})
        return Account.total([*accounts, self.monitor.account]).summary() | {
            "lag": {role: sum(partitions) for role, partitions in self.lag.items()},
            "partitions": [
                {"partition": number, "lag": self.lag["intake"][number], "over": _shown(state.time.over)}
                for number, state in enumerate(self.intake)
            ],
            "closed": _shown(min(shard.closed for shard in self.shards)),
            "open_dates": list(map(_shown, open_dates)),
            "flushed": _shown(self.monitor.flushed),
            "last_release": self.monitor.last_release,
            "last_audits": msgspec.to_builtins(self.monitor.last_audits),
            "alerts": [*msgspec.to_builtins(list(self.monitor.firing.values())), *gaps],
        }


async def snapshot(kafka: Kafka, store: Store) -> Snapshot:
    if not store.ask("EXISTS", store.key("namespace")):
        raise lost_state(kafka.services)
    # Kafka first: a role that is caught up with these ends has read all that was there at the start.
    held = {name: await kafka.offsets(role.reads) for name, role in ROLES.items()}
    # Downstream first: no stage then seems to have counted more than it was sent.
    found = {
        name: store.states(name, len(held[name]), role.state_type) for name, role in reversed(ROLES.items())
    }
    states = {role: [state for _, state in rows] for role, rows in found.items()}
    offsets = {role: [offset for offset, _ in rows] for role, rows in found.items()}
    lag = {
        role: [
            len(range(max(offset, span.start), span.stop))
            for offset, span in zip(offsets[role], spans, strict=True)
        ]
        for role, spans in held.items()
    }
    return Snapshot(states["intake"], states["encode"], states["tree"][0], states["monitor"][0], offsets, lag)


def _shown(date: int) -> str | None:
    return None if date == NO_DATE else to_date(date).isoformat()
