"""Reads messages, in JSON or MessagePack: one event, an array of events, or a map of columns."""

import datetime
import json
import math
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import groupby
from operator import attrgetter, iadd
from types import NoneType
from typing import Any

import msgpack
import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.arrays import starts_of
from mobtree_stream.checkins.events import FIELDS, UNUSABLE, Events
from mobtree_stream.checkins.limits import MAX_EVENTS_PER_MESSAGE, MAX_MESSAGE_BYTES
from mobtree_stream.checkins.records import INDEX_BITS
from mobtree_stream.checkins.rejects import Reason
from mobtree_stream.errors import InputError

_Columns = list[list[Any]]  # one list for each of FIELDS
_PIECE_BYTES = 2**19  # decoded at a time, so that the objects stay in the processor's cache
_FIRST_MSGPACK_BYTE = 0x80  # its maps and arrays start at or above this; JSON starts below


def message_keys(names: Mapping[str, str]) -> dict[str, str]:
    """Each field's key in a message. A field has none if its name is blank, or was given to another field.

    >>> message_keys({"user": "place", "lat": "", "lon": ""})
    {'user': 'place', 'time': 'time', 'tz': 'tz'}
    """
    keys = {field: names.get(field, "" if field in names.values() else field) for field in FIELDS}
    keys = {field: key for field, key in keys.items() if key}
    if len(set(keys.values())) < len(keys):
        raise InputError("--fields or --columns gives two fields one name. Give each a name of its own.")
    return keys


class MessageReader:
    """Turns messages into events. `names` gives the sender's name for any field that it calls otherwise."""

    def __init__(self, names: Mapping[str, str]) -> None:
        keys = message_keys(names)
        self._names = [keys.get(field, f"mobtree.no-{field}") for field in FIELDS]  # which no one sends
        self._event: Any = msgspec.defstruct(
            "Event",
            [(field, Any, None) for field in FIELDS],
            rename=dict(zip(FIELDS, self._names, strict=True)),
            gc=False,
        )
        shape = self._event | list[self._event]  # type: ignore[name-defined]
        self._from_json = msgspec.json.Decoder(shape).decode
        self._from_msgpack = msgspec.msgpack.Decoder(shape).decode

    def read(self, values: Sequence[bytes | None], records: NDArray[np.int64]) -> Events:
        """Read messages, given with their offsets or line numbers. One that is no event keeps a row."""
        sample = values[:: len(values) // 16 + 1]
        step = _PIECE_BYTES * len(sample) // (1 + sum(len(value or b"") for value in sample)) + 1
        if step >= len(values):
            return self._read_piece(values, records)
        pieces = [
            self._read_piece(values[at : at + step], records[at : at + step])
            for at in range(0, len(values), step)
        ]
        return Events(
            pl.concat([piece.table for piece in pieces], how="vertical_relaxed", rechunk=True),
            np.concatenate([piece.position for piece in pieces]),
            np.concatenate([piece.fault for piece in pieces]),
        )

    def _read_piece(self, values: Sequence[bytes | None], records: NDArray[np.int64]) -> Events:
        items = self._decode(values)
        if set(map(type, items)) <= {self._event}:
            columns = _columns_of(items)
            if list not in set(map(type, columns[0])):
                return Events(_table(columns), records << INDEX_BITS, np.zeros(len(items), np.uint8))
        return self._spread(items, records)

    def _decode(self, values: Sequence[Any]) -> list[Any]:
        """For each message an event, a list of events and Reasons, or a Reason."""
        from_json, from_msgpack = self._from_json, self._from_msgpack
        items: list[Any] = []
        for value in values:
            if not value:
                item = Reason.empty_message
            elif len(value) > MAX_MESSAGE_BYTES:
                item = Reason.message_too_large
            else:
                try:
                    item = from_json(value) if value[0] < _FIRST_MSGPACK_BYTE else from_msgpack(value)
                except (msgspec.DecodeError, ValueError, TypeError, OverflowError):
                    item = self._salvage(value)
                except (RecursionError, MemoryError):
                    item = Reason.unreadable
            items.append(item)
        return items

    def _salvage(self, value: bytes) -> Any:
        """Decode leniently, so that a NaN or a broken string costs one event and not its neighbours."""
        try:
            if value[0] < _FIRST_MSGPACK_BYTE:
                plain = json.loads(value.decode(errors="replace"))
            else:
                plain = msgpack.unpackb(value, unicode_errors="replace", strict_map_key=False)
        except (ValueError, TypeError, RecursionError):
            return Reason.unreadable

        def event(item: object) -> Any:
            return self._event(*map(item.get, self._names)) if type(item) is dict else Reason.not_an_event

        if type(plain) is not list:
            return event(plain)
        return Reason.message_too_large if len(plain) > MAX_EVENTS_PER_MESSAGE else list(map(event, plain))

    def _spread(self, items: list[Any], records: NDArray[np.int64]) -> Events:
        """Lay out messages of mixed shapes, in order."""
        parts: list[_Columns] = []
        sizes: list[int] = []
        faults: list[int] = []
        for single, run in groupby(
            items, lambda item: type(item) is self._event and type(item.user) is not list
        ):
            if single:
                parts.append(_columns_of(list(run)))
                sizes += [1] * len(parts[-1][0])
                faults += [0] * len(parts[-1][0])
                continue
            for item in run:
                columns, found = self._open(item)
                parts.append(columns)
                sizes.append(len(found))
                faults += found
        starts = starts_of(np.array(sizes))
        position = np.repeat((records << INDEX_BITS) - starts[:-1], sizes) + np.arange(starts[-1])
        columns = [reduce(iadd, column, []) for column in zip(*parts, strict=True)]
        return Events(_table(columns), position, np.frombuffer(bytes(faults), np.uint8))

    def _open(self, item: Any) -> tuple[_Columns, list[int]]:
        """The columns and faults of a message that is not a single event."""
        if type(item) is Reason:
            return [[None] for _ in FIELDS], [item]
        size = len(item if type(item) is list else item.user)
        if size > MAX_EVENTS_PER_MESSAGE:
            return self._open(Reason.message_too_large)
        if type(item) is list:
            blank = self._event()
            events = [blank if type(event) is Reason else event for event in item]
            return _columns_of(events), [event if type(event) is Reason else 0 for event in item]
        columns = [[None] * size if column is None else column for column in msgspec.structs.astuple(item)]
        if any(type(column) is not list or len(column) != size for column in columns):
            return self._open(Reason.uneven_columns)
        return columns, [0] * size


def _columns_of(events: list[Any]) -> _Columns:
    return [list(map(attrgetter(field), events)) for field in FIELDS]


def _table(columns: _Columns) -> pl.DataFrame:
    return pl.DataFrame([_series(field, values) for field, values in zip(FIELDS, columns, strict=True)])


def _series(field: str, values: list[Any]) -> pl.Series:
    if values and values[0] is None and values.count(None) == len(values):
        return pl.Series(field, dtype=pl.String).clear(len(values))
    kinds = set(map(type, values)) - {NoneType}
    try:
        if kinds <= {str}:
            return pl.Series(field, values, pl.String)
        if kinds <= {int, float} and field in ("time", "lat", "lon"):
            return pl.Series(field, values, pl.Float64)
        if kinds == {int}:
            return pl.Series(field, values, pl.Int64).cast(pl.String)
    except (OverflowError, TypeError, UnicodeError):
        pass  # a huge integer or half a surrogate pair: look at each value
    return pl.Series(field, [_text(field, value) for value in values], pl.String)


def _text(field: str, value: object) -> str | None:
    match value:
        case None:
            return None
        case bool():
            return UNUSABLE
        case str():
            return value if value.isascii() else value.encode(errors="surrogatepass").decode(errors="replace")
        case int():
            return str(value)
        case float() if field in ("time", "lat", "lon"):
            return repr(value)
        case float() if math.isfinite(value) and value.is_integer() and abs(value) < 2**53:
            return str(int(value))  # data frames turn integer ids into floats when one is missing
        case datetime.datetime() if field == "time":
            return value.isoformat()
        case msgpack.Timestamp() if field == "time":
            return repr(value.to_unix())
    return UNUSABLE
