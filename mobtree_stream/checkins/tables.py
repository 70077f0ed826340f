"""Turns rows of a table, from a file or a data frame, into events."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.checkins.columns import Chosen, describe, says_utc
from mobtree_stream.checkins.events import FIELDS, UNUSABLE, Events
from mobtree_stream.checkins.records import INDEX_BITS
from mobtree_stream.checkins.spelling import TimeSpelling, respell_numbers
from mobtree_stream.checkins.times import rfc3339_times

_POINT = r"(?i)^POINT\s*Z?\s*\(\s*(?<lon>\S+)\s+(?<lat>[^\s)]+)"
_WITHOUT_OFFSET = r"([T ][0-9]{2}:[0-9]{2}[0-9:.]*)$"


class TableReader:
    """Reads the successive blocks of one table."""

    def __init__(self, names: Sequence[str], chosen: Chosen, date_order: str | None) -> None:
        self.columns = describe(chosen, names)
        self._chosen, self._utc = chosen, says_utc(self.columns["time"])
        self._spelling = TimeSpelling(date_order)

    def read(
        self, rows: pl.DataFrame, lines: NDArray[np.int64], fault: NDArray[np.uint8] | None = None
    ) -> Events:
        """The events, with their times as written. Blocks may come in any order, and on any thread."""
        given = {field: [rows.to_series(at) for at in columns] for field, columns in self._chosen.items()}
        fields = {field: _text(given[field][0]) for field in given.keys() & {"user", "place", "tz"}}
        if "point" in given:
            point = _text(given["point"][0])
            corners = point.str.extract_groups(_POINT).struct.unnest()
            given |= {axis: [corners[axis].fill_null(point)] for axis in ("lat", "lon")}
        for axis in given.keys() & {"lat", "lon"}:
            values = given[axis][0]
            fields[axis] = (
                values.cast(pl.Float64) if values.dtype.is_numeric() else respell_numbers(_text(values))
            )
        fields["time"] = time = _time(given["time"])
        times = rfc3339_times(time) if time.dtype == pl.String and not self._utc else None
        kind = given["time"][0].dtype
        if isinstance(kind, pl.Datetime) and kind.time_zone not in (None, "UTC") and "tz" not in fields:
            fields["tz"] = pl.repeat(kind.time_zone, len(rows), eager=True)

        absent = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        table = pl.DataFrame({field: fields.get(field, absent) for field in FIELDS})
        return Events(
            table, lines << INDEX_BITS, np.zeros(len(rows), np.uint8) if fault is None else fault, times
        )

    def respelled(self, events: Events) -> Events:
        """The events with their times in the usual form. Blocks must come in order."""
        text = events.table["time"]
        if text.dtype != pl.String or (events.times and events.times.valid.all()):
            return events
        text = self._spelling.respell(text, pl.Series(events.position >> INDEX_BITS))
        if self._utc:
            text = text.str.replace(_WITHOUT_OFFSET, "${1}Z")
        return replace(events, table=events.table.with_columns(time=text), times=None)


def _time(parts: list[pl.Series]) -> pl.Series:
    first = parts[0]
    if len(parts) == 2:
        return _text(first.dt.date() if first.dtype == pl.Datetime else first) + " " + _text(parts[1])
    if first.dtype.is_numeric():
        return first.cast(pl.Float64)
    if isinstance(first.dtype, pl.Datetime) and first.dtype.time_zone:
        return first.dt.epoch("us") / 1e6
    return _text(first)


def _text(values: pl.Series) -> pl.Series:
    if values.dtype.is_float():
        # Data frames turn integer ids into floats when one is missing.
        values = values.fill_nan(None)
        whole = values.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == values).fill_null(False), values.cast(pl.String))
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Duration):
        return pl.repeat(UNUSABLE, len(values), eager=True)
    return values.cast(pl.String)
