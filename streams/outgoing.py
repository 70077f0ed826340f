"""Puts a producer's Python values through intake's own checks, before they are sent."""

import datetime
import decimal
import json
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import polars as pl

from mobtree_stream.checkins.check import check
from mobtree_stream.checkins.events import FIELDS, UNUSABLE
from mobtree_stream.checkins.messages import MessageReader
from mobtree_stream.checkins.pseudonyms import Pseudonyms
from mobtree_stream.checkins.rejects import explain
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings
from streams.dealing import as_sent

Event = dict[str, Any]

_READER = MessageReader({})
_PSEUDONYMS = Pseudonyms(b"unused")  # only the verdicts are wanted, so a producer needs no secret
_PLAIN = frozenset({str, int, float, type(None)})


@dataclass(frozen=True)
class Failure:
    """An event that is not known to be in Kafka."""

    event: Event = field(repr=False)  # as it was given; kept out of logs
    reason: str  # that of a reject, or "undelivered" in an outage, or "refused" by Kafka
    cause: str
    remedy: str


def events_in(events: Any) -> Iterable[Mapping[str, Any]]:
    if isinstance(events, pl.DataFrame):
        return events.iter_rows(named=True)
    if hasattr(events, "itertuples"):  # pandas, which need not be installed
        names = list(events.columns)
        return (dict(zip(names, row, strict=True)) for row in events.itertuples(index=False, name=None))
    return events  # type: ignore[no-any-return]


def copy_of(event: Mapping[str, Any]) -> Event:
    """So that the caller may use its dict again."""
    if type(event) is not dict and not isinstance(event, Mapping):
        raise InputError(f"An event is a dict with user, time and place, not a {type(event).__name__}.")
    return dict(event)


def checked_rows(
    events: list[Event], settings: Settings, now_us: int
) -> tuple[pl.DataFrame, list[Event], list[Failure]]:
    """The good events as (m, FIELDS) and as they were given, and the failures. No other field is sent."""
    read = _READER.read(list(map(_as_json, events)), np.arange(len(events)))
    checked = check(read, 0, now_us, settings, _PSEUDONYMS)
    failures = [
        Failure(events[row], reject.reason, reject.cause, reject.remedy)
        for row, reject in zip(np.flatnonzero(~checked.accepted), explain(checked.rejects), strict=True)
    ]
    good = [events[row] for row in np.flatnonzero(checked.accepted).tolist()]
    return as_sent(read, checked, settings).filter(checked.accepted), good, failures


def _as_json(event: Event) -> bytes:
    known = {name: value if type(value := event.get(name)) in _PLAIN else _plain(value) for name in FIELDS}
    try:
        return msgspec.json.encode(known)
    except UnicodeError:  # half a surrogate pair, which the reader will refuse
        return json.dumps(known).encode()


def _plain(value: object) -> object:
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' gaps
        return None
    match value:
        case bool():
            return UNUSABLE
        case datetime.datetime():
            return value.isoformat()  # with its offset, which a MessagePack timestamp would lose
        case np.datetime64() | uuid.UUID() | decimal.Decimal() | datetime.tzinfo():
            return str(value)
        case str():
            return "".join(value)  # an enum's `str` is its name
        case int() | np.integer():
            return int(value)
        case float() | np.floating():
            return float(value)
    return UNUSABLE
