"""Reads JSON Lines, where each line is a message, and JSON arrays that are spread over lines."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import msgspec
import numpy as np

from mobtree_stream.checkins.columns import Chosen, choose_columns, describe, parse_mapping
from mobtree_stream.checkins.events import FIELDS, Events
from mobtree_stream.checkins.messages import MessageReader
from mobtree_stream.checkins.records import INDEX_BITS
from mobtree_stream.checkins.tables import TableReader
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings

_Messages = tuple[list[bytes], list[int]]  # and the line on which each starts
_SAMPLE = 100


def is_json(head: str) -> bool:
    lines = [line.strip() for line in head.split("\n", 10)[:10] if line.strip()]
    objects = sum(line.startswith(("{", "[{", "[ {")) for line in lines)
    return 2 * objects >= len(lines) or lines[0] in ("[", "{", "[{")


def read_json(blocks: Iterator[str], settings: Settings) -> tuple[dict[str, str], Iterator[Events]]:
    """The fields chosen and the events, from blocks of whole lines. The first events' keys serve as a header."""
    head = next(blocks)
    opening = head.lstrip().partition("\n")[0].rstrip()
    spread = opening.startswith("[") and not opening.endswith("]")
    batches = (_elements if spread else _lines)(chain([head], blocks))
    first = next(batches)
    sample = [event for value in first[0][:_SAMPLE] for event in _events_in(value)]
    names = list(dict.fromkeys(key for event in sample for key in event))
    if not names:
        raise InputError("no line is a whole JSON object. Write one event a line, or one array of events.")
    mapping = parse_mapping(settings.columns)
    chosen = choose_columns(names, [[event.get(name) for name in names] for event in sample], mapping)
    read = _as_table(names, chosen, [field for field, name in mapping.items() if not name], settings)
    return describe(chosen, names), (read(*batch) for batch in chain([first], batches))


def _as_table(
    names: list[str], chosen: Chosen, ignored: list[str], settings: Settings
) -> Callable[[list[bytes], list[int]], Events]:
    """Reads messages, and then takes their values by the rules for a table's."""
    # Later events may have optional fields that the first ones lack, so a field that was not chosen is read too.
    keys = {field: names[columns[0]] for field, columns in chosen.items()}
    where: Chosen = {field: (at,) for at, field in enumerate(FIELDS) if field not in ignored}
    if "point" in keys:
        keys["lat"], where["point"] = keys.pop("point"), where["lat"]
    clock = names[chosen["time"][-1]]
    messages, clocks = MessageReader(keys), MessageReader({"user": keys["user"], "time": clock})
    if len(chosen["time"]) > 1:
        where["time"] += (len(FIELDS),)
    table = TableReader([*(keys.get(field, field) for field in FIELDS), clock], where, settings.date_order)

    def read(values: list[bytes], lines: list[int]) -> Events:
        raw = messages.read(values, numbers := np.array(lines, np.int64))
        rows = raw.table
        if len(chosen["time"]) > 1:
            rows = rows.with_columns(clock=clocks.read(values, numbers).table["time"])
        events = table.read(rows, raw.position >> INDEX_BITS, raw.fault)
        return table.respelled(replace(events, position=raw.position))

    return read


def _lines(blocks: Iterator[str]) -> Iterator[_Messages]:
    number = 1
    for block in blocks:
        lines = block.encode().split(b"\n")[:-1]
        filled = [at for at, line in enumerate(lines) if line and not line.isspace()]
        yield [lines[at] for at in filled], [at + number for at in filled]
        number += len(lines)


def _elements(blocks: Iterator[str]) -> Iterator[_Messages]:
    data = "".join(blocks).encode()
    try:
        values = list(map(bytes, msgspec.json.decode(data, type=list[msgspec.Raw])))
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{error}. Mend the array, or write one event a line.") from None
    lines, at, line = [], 0, 1
    for value in values:
        start = data.index(value, at)
        lines.append(line := line + data.count(b"\n", at, start))
        at, line = start + len(value), line + value.count(b"\n")
    yield values, lines


def _events_in(message: bytes) -> list[dict[str, object]]:
    try:
        value = json.loads(message.decode())
    except (ValueError, RecursionError):
        return []
    return [
        event
        for event in (value[:_SAMPLE] if isinstance(value, list) else [value])
        if isinstance(event, dict)
    ]
