"""Reads CSV and its kin, in blocks, and keeps each row's line number."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.checkins.columns import choose_columns, is_header, parse_mapping
from mobtree_stream.checkins.events import Events
from mobtree_stream.checkins.rejects import Reason
from mobtree_stream.checkins.tables import TableReader
from mobtree_stream.errors import InputError
from mobtree_stream.parallel import map_ahead
from mobtree_stream.settings import Settings

_SEPARATORS = ",\t;| "
_HEAD_LINES = 60  # the header, or the first row, is looked for in these
_MAX_LINES_OF_A_ROW = 200
_TIME_LIKE = re.compile(r".*\d:\d\d.*|\d+[-/.]\d+[-/.]\d+|\d{9,13}(\.\d*)?")
_DECIMAL = re.compile(r"-?\d{1,3}[.,]\d+")
_SNAP = {"user": "1", "time": "2", "lat": "3", "lon": "4", "place": "5"}
_SNAP_ROW = re.compile(r"\d+,[\d-]{10}T[\d:]{8}Z,-?\d\d?(\.\d+)?,-?[\d.]+,\w+")


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]  # without a header, the columns' numbers
    first_row: int  # lines before the data
    has_header: bool


def read_delimited(blocks: Iterator[str], settings: Settings) -> tuple[dict[str, str], Iterator[Events]]:
    """The columns chosen and the events, from blocks of whole lines."""
    first = next(blocks)
    head = [line[:65536] for line in first.split("\n", _HEAD_LINES)[:_HEAD_LINES]]
    mapping = parse_mapping(settings.columns)
    layout = _find_layout(head, mapping)
    sample = [_split(line, layout.separator) for line in head[layout.first_row :] if line.strip()]
    if not layout.has_header and not mapping:
        mapping = _known_layout(sample)
    reader = TableReader(layout.names, choose_columns(layout.names, sample, mapping), settings.date_order)

    def numbered() -> Iterator[tuple[str, bytes, range]]:
        line = layout.first_row + 1
        body = "".join(first.split("\n", layout.first_row)[layout.first_row :])
        for block in _with_whole_rows(chain([body], blocks)):
            data = block.encode()
            # `str.count` is six times slower.
            count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            yield block, data, range(line, line + count)
            line += count

    events = map_ahead(lambda block: reader.read(*_parse(*block, layout)), numbered())
    return reader.columns, map(reader.respelled, events)


def _find_layout(head: list[str], mapping: dict[str, str]) -> _Layout:
    """The table's width is that of most lines, so a title or a note above it is passed over."""
    split = {separator: [_split(line, separator) for line in head] for separator in _SEPARATORS}
    widths = {
        separator: Counter(len(row) for row in rows if len(row) >= 3 and any(row)).most_common(1)
        for separator, rows in split.items()
    }
    headers = [
        (separator != " ", sum(len(other) == len(row) for other in rows[at:]), -at, separator)
        for separator, rows in split.items()
        for at, row in enumerate(rows)
        if is_header(row, mapping) and (separator != " " or [len(row)] == [width for width, _ in widths[" "]])
    ]
    if headers:
        *_, before, separator = max(headers)
        return _Layout(separator, split[separator][-before], 1 - before, has_header=True)

    usable = [separator for separator in _SEPARATORS if widths[separator]]
    if not usable:
        raise InputError("no table was found. Give CSV with user, time and place, JSON Lines or Parquet.")
    separator = max(usable, key=lambda each: (each != " ", widths[each][0][1], each != ","))
    width = widths[separator][0][0]
    at, row = next((at, row) for at, row in enumerate(split[separator]) if len(row) == width and all(row[:2]))
    if any(_TIME_LIKE.fullmatch(cell) or _DECIMAL.fullmatch(cell) for cell in row):
        return _Layout(separator, [str(number + 1) for number in range(width)], at, has_header=False)
    return _Layout(separator, row, at + 1, has_header=True)


def _known_layout(sample: list[list[str]]) -> dict[str, str]:
    """SNAP's is the one layout that is taken without a header. For any other, propose the option."""
    if sum(bool(_SNAP_ROW.fullmatch(",".join(row))) for row in sample) > 0.8 * len(sample):
        return _SNAP
    row = sample[0]
    time = next((at for at, cell in enumerate(row) if _TIME_LIKE.fullmatch(cell)), 1)
    axes = [at for at, cell in enumerate(row) if _DECIMAL.fullmatch(cell)][:2]
    if axes and abs(float(row[axes[0]].replace(",", "."))) > 90:
        axes.reverse()
    ids = [at for at in range(len(row)) if at != time and at not in axes]
    guess = {"time": time} | dict(zip(("user", "place"), ids, strict=False))
    guess |= dict(zip(("lat", "lon"), axes, strict=False))
    option = ",".join(f"{field}={at + 1}" for field, at in sorted(guess.items(), key=lambda item: item[1]))
    raise InputError(
        "there is no header, so the columns need names. Check which is which, above all latitude and "
        f"longitude, and give their numbers: it looks like --columns {option}"
        + ("" if axes else " with --timezone, as there are no coordinates")
    )


def _split(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _with_whole_rows(blocks: Iterator[str]) -> Iterator[str]:
    """Move the last lines of a block to the next, if they end inside quotes."""
    held = ""
    for block in blocks:
        block, held = held + block, ""
        if '"' in block and block.count('"') % 2:
            cut, quotes = len(block), 0
            for _ in range(_MAX_LINES_OF_A_ROW):
                start = block.rfind("\n", 0, max(cut - 1, 0)) + 1
                cut, quotes = start, quotes + block.count('"', start, cut)
                if quotes % 2:
                    block, held = block[:cut], block[cut:]
                    break
        if block:
            yield block
    if held:
        yield held


def _parse(
    block: str, data: bytes, span: range, layout: _Layout
) -> tuple[pl.DataFrame, NDArray[np.int64], NDArray[np.uint8]]:
    """The rows as text, with their lines and faults. Empty rows and repeated headers are left out."""
    schema = {str(column): pl.String for column in range(len(layout.names))}
    try:
        rows = pl.read_csv(data, has_header=False, schema=schema, separator=layout.separator)
    except pl.exceptions.PolarsError:
        rows = None
    quoted = '"' in block
    padded = layout.separator == " " or (quoted and f'{layout.separator} "' in block)
    if rows is not None and len(rows) == len(span) and not padded:
        lines, fault = np.arange(span.start, span.stop), np.zeros(len(rows), np.uint8)
    else:
        numbers, found = zip(*_rows_one_by_one(block, layout), strict=True)
        blank = [""] * len(schema)
        rows = pl.DataFrame([row or blank for row in found], schema=schema, orient="row")
        lines = np.array(numbers) + span.start
        fault = np.array([0 if row else Reason.bad_row for row in found], np.uint8)

    if " " in block or not block.isascii() or (layout.separator != "\t" and "\t" in block):
        rows = rows.select(pl.all().str.strip_chars())
    first = rows.to_series()
    if not (first.has_nulls() or (first == "").any() or (first == layout.names[0]).any()):
        return rows, lines, fault
    empty = pl.all_horizontal(pl.all().fill_null("") == "")
    header = pl.all_horizontal(pl.nth(at).eq_missing(name) for at, name in enumerate(layout.names) if name)
    keep = ~rows.select(empty | (header & layout.has_header)).to_series().to_numpy() | (fault > 0)
    return rows.filter(keep), lines[keep], fault[keep]


def _rows_one_by_one(block: str, layout: _Layout) -> Iterator[tuple[int, list[str] | None]]:
    """For blocks with uneven rows or line breaks in quotes. A broken row is None, and costs only its line."""
    lines, width = io.StringIO(block).readlines(), len(layout.names)
    at = 0
    while at < len(lines):
        ahead = lines[at : at + (_MAX_LINES_OF_A_ROW if '"' in lines[at] else 1)]
        reader = csv.reader(ahead, delimiter=layout.separator, skipinitialspace=True, strict=True)
        try:
            row: list[str] | None = next(reader)
        except csv.Error:
            row = None if lines[at].count('"') % 2 else _split(lines[at][:65536], layout.separator)
            length = 1
        else:
            length = reader.line_num
        if row is None or any(cell.strip() for cell in row[width:]):
            yield at, None
            at += 1
        else:
            yield at, row[:width] + [""] * (width - len(row))
            at += length
