"""Reads JSON Lines, where each line is a message, and JSON arrays that are spread over lines."""

import json
from collections.abc import Iterator
from itertools import chain

import msgspec
import numpy as np

from mobtree_stream.checkins.columns import choose_columns, describe, parse_mapping
from mobtree_stream.checkins.events import Events
from mobtree_stream.checkins.messages import MessageReader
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
    names = list(dict.fromkeys(key for value in first[0][:_SAMPLE] for key in _keys(value)))
    if not names:
        raise InputError("no line is a whole JSON object. Write one event a line, or one array of events.")
    columns = describe(choose_columns(names, [], parse_mapping(settings.columns)), names)
    reader = MessageReader(columns)
    return columns, (
        reader.read(values, np.array(lines, np.int64)) for values, lines in chain([first], batches)
    )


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


def _keys(message: bytes) -> list[str]:
    try:
        value = json.loads(message)
    except (ValueError, RecursionError):
        return []
    events = value[:_SAMPLE] if isinstance(value, list) else [value]
    return [key for event in events if isinstance(event, dict) for key in event]
