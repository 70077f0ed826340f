"""The intake stage: a partition's messages in; visits, rejects and the partition's time out."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.account import Account
from mobtree_stream.checkins.check import Checked, check
from mobtree_stream.checkins.columns import parse_mapping
from mobtree_stream.checkins.messages import MessageReader
from mobtree_stream.checkins.pseudonyms import Pseudonyms
from mobtree_stream.checkins.records import INDEX_BITS, Visits
from mobtree_stream.checkins.rejects import Reason, Rejected, rejected
from mobtree_stream.dates import DAY_US, MINUTE_US, to_number
from mobtree_stream.settings import Settings
from mobtree_stream.timing.control import Control, read_control
from mobtree_stream.timing.partition import PartitionTime


@dataclass(frozen=True)
class Messages:
    """m consecutive messages of one partition."""

    partition: int
    values: Sequence[bytes | None]
    offsets: NDArray[np.int64]  # (m,)
    stamps_ms: NDArray[np.int64]  # (m,) when the broker appended each


class IntakeState(msgspec.Struct):
    time: PartitionTime = msgspec.field(default_factory=PartitionTime)
    account: Account = msgspec.field(default_factory=Account)
    # As the worker last had them, for commands that must judge time as it does.
    grace_hours: float = 0
    future_minutes: float = 0


@dataclass(frozen=True)
class Taken:
    checked: Checked
    on_time: NDArray[np.bool_]  # for each of checked.visits
    visits: Visits  # those on time
    rejects: Rejected  # late events included
    flushes: list[int]  # the dates at which a period is to end


class Intake:
    def __init__(self, settings: Settings, secret: bytes, namespace: str | None = None) -> None:
        self._settings, self._namespace = settings, namespace
        self._reader = MessageReader(parse_mapping(settings.fields, "--fields"))
        self._pseudonyms = Pseudonyms(secret)

    def check(self, messages: Messages) -> Checked:
        """Check events without regard to the partition's time."""
        events = self._reader.read(messages.values, messages.offsets)
        stamps_ms = messages.stamps_ms
        if len(events) != len(stamps_ms) or (events.position & ((1 << INDEX_BITS) - 1)).any():
            stamps_ms = stamps_ms[np.searchsorted(messages.offsets, events.position >> INDEX_BITS)]
        return check(events, messages.partition, stamps_ms * 1000, self._settings, self._pseudonyms)

    def take(self, state: IntakeState, messages: Messages) -> Taken:
        """Check events, set the late ones apart, obey control records, and bring `state` up to date."""
        checked = self.check(messages)
        visits, rejects = checked.visits, checked.rejects
        controls = _controls(messages, rejects, self._settings)
        if controls:
            rejects = rejects[~np.isin(rejects["position"] >> INDEX_BITS, messages.offsets[list(controls)])]

        ours = {row: each for row, each in controls.items() if each.namespace in (None, self._namespace)}
        state.grace_hours, state.future_minutes = self._settings.grace_hours, self._settings.future_minutes

        on_time = np.empty(len(visits), bool)
        first_message = first_visit = 0
        for row in [*controls, len(messages.offsets)]:
            if row > first_message:
                last_offset = int(messages.offsets[row - 1])
                end = int(np.searchsorted(visits["position"], (last_offset + 1) << INDEX_BITS))
                on_time[first_visit:end] = state.time.admit(visits[first_visit:end], self._settings)
                state.time.note_arrivals(messages.stamps_ms[first_message:row], last_offset, self._settings)
                first_visit = end
            if row in ours:
                state.time.obey(ours[row])
            first_message = row + 1

        state.account.received += len(visits) + len(rejects)
        if not on_time.all():
            late = rejected(visits["position"][~on_time], messages.partition, Reason.late)
            visits, rejects = visits[on_time], np.sort(np.concatenate([rejects, late]))
        state.account.count_rejects(rejects)
        flushes = [to_number(control.through) for control in ours.values() if control.kind == "flush"]
        return Taken(checked, on_time, visits, rejects, flushes)


def _controls(messages: Messages, rejects: Rejected, settings: Settings) -> dict[int, Control]:
    """By row. They have no user, so looking among the rejects spares a look at every message."""
    suspects = np.unique(rejects["position"][rejects["reason"] == Reason.no_user] >> INDEX_BITS)
    rows = np.searchsorted(messages.offsets, suspects).tolist()
    # One that is dated past any possible event stays a reject: it would make all that follows late, for good.
    ahead_us = int(settings.future_minutes * MINUTE_US) + DAY_US
    return {
        row: control
        for row in rows
        if (control := read_control(messages.values[row]))
        and to_number(control.through) * DAY_US <= int(messages.stamps_ms[row]) * 1000 + ahead_us
    }
