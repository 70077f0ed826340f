"""Reading a table of counts that an operator has published."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.dates import DAY_US, MINUTE_US, DateRange
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings

_COLUMNS = ("cell", "time", "count")
_MOST_HEADS = 10**9


class Table(NamedTuple):
    """The rows in the window that have a count."""

    cells: NDArray[np.uint64]  # H3 indexes
    slots: NDArray[np.int64]  # counted from the start of the window
    heads: NDArray[np.int64]  # 1 or more
    resolution: int


def read_table(frame: pl.DataFrame, window: DateRange, settings: Settings) -> Table:
    """Check a frame of `cell`, `time` and `count`, in any letter case.

    A cell is an H3 index, as text or a number. A time is local unless it says that it is in UTC. Counts are
    rounded, since noise may have left fractions; an empty, zero or negative count was not published.
    """
    names = {name.strip().lower(): name for name in frame.columns}
    if missing := [name for name in _COLUMNS if name not in names]:
        raise InputError(
            f"The table of counts has no column {', '.join(missing)}; it has {', '.join(frame.columns)}. "
            "Name its columns cell, time and count."
        )
    if frame.is_empty():
        raise InputError("The table of counts has no rows; give one row for each published cell and slot.")
    cells, resolution = _cells(frame[names["cell"]])
    times, heads = _local_times(frame[names["time"]], settings), _heads(frame[names["count"]])
    slots = (times - window.start * DAY_US) // (settings.slot_minutes * MINUTE_US)
    rows = pl.DataFrame({"cell": cells, "slot": slots, "time": times, "written": frame[names["time"]]})
    _refuse(
        # When clocks go back, two instants rightly have the same local time.
        rows.select(
            _repeats("cell", "written") | (_repeats("cell", "slot") & ~_repeats("cell", "time"))
        ).to_series(),
        f"repeats a cell within a slot of {settings.slot_minutes} minutes",
        "Remove the repeat, or set --slot-minutes to the table's step.",
    )
    kept = (slots >= 0) & (slots < len(window) * settings.slots) & (heads > 0)
    return Table(cells[kept], slots[kept], heads[kept], resolution)


def _repeats(*columns: str) -> pl.Expr:
    return ~pl.struct(columns).is_first_distinct()


def _cells(column: pl.Series) -> tuple[NDArray[np.uint64], int]:
    from h3ronpy import cells_resolution, cells_valid  # slow to import

    text = column.cast(pl.String).str.strip_chars()
    # An H3 index has 15 hexadecimal digits, or 18 decimal ones.
    as_hex = text.str.to_integer(base=16, strict=False).cast(pl.UInt64, strict=False)
    numbers = as_hex.zip_with(text.str.len_chars().fill_null(0) <= 16, text.cast(pl.UInt64, strict=False))
    cells = numbers.fill_null(0).to_numpy()
    valid = pl.Series(cells_valid(cells, booleanarray=True))
    _refuse(~valid, "has a cell that is no H3 index", "Give cells such as 882a100d2dfffff.")
    resolutions = pl.Series(cells_resolution(cells))
    _refuse(
        resolutions != resolutions[0], "has another H3 resolution than row 1", "Audit each resolution alone."
    )
    return cells, int(resolutions[0])


def _local_times(column: pl.Series, settings: Settings) -> NDArray[np.int64]:
    """Wall-clock times, in microseconds since 1970."""
    naive_is_utc = settings.naive_times == "utc"
    if column.dtype == pl.String:
        text = column.str.strip_chars().str.replace(" ", "T")
        in_utc = text.str.contains(r"([Zz]|[+-]00:?00)$").fill_null(False)
        bare = text.str.replace(r"(T.*\d)([Zz]|[+-]\d\d:?\d\d)$", "${1}")
        in_utc |= (bare == text) & naive_is_utc
        times = bare.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", time_unit="us", strict=False)
        for form in ("%Y-%m-%dT%H:%M", "%Y-%m-%d"):
            times = times.fill_null(bare.str.to_datetime(form, time_unit="us", strict=False))
    elif isinstance(column.dtype, pl.Datetime | pl.Date):
        zone = getattr(column.dtype, "time_zone", None)
        in_utc = pl.repeat(zone == "UTC" if zone else naive_is_utc, len(column), eager=True)
        times = column.cast(pl.Datetime) if column.dtype == pl.Date else column.dt.replace_time_zone(None)
    else:
        raise InputError(
            f"The table's times are of type {column.dtype}; give times such as 2024-03-05T08:30:00."
        )
    _refuse(times.is_null(), "has a time that cannot be read", "Give times such as 2024-03-05T08:30:00.")
    if settings.timezone is None:
        _refuse(in_utc, "has a time in UTC, and slots are local", "Set --timezone, or give local times.")
    else:
        local = times.dt.replace_time_zone("UTC").dt.convert_time_zone(settings.timezone)
        times = local.dt.replace_time_zone(None).zip_with(in_utc, times)
    return times.dt.epoch("us").to_numpy()


def _heads(column: pl.Series) -> NDArray[np.int64]:
    text = column.cast(pl.String).str.strip_chars()
    numbers = text.cast(pl.Float64, strict=False)
    _refuse(
        (text.fill_null("") != "") & ~(numbers.abs() <= _MOST_HEADS).fill_null(False),
        "has a count that is no number of people",
        "Give a number, or leave a suppressed count empty.",
    )
    return numbers.fill_null(0).round().cast(pl.Int64).to_numpy()


def _refuse(bad: pl.Series, fault: str, remedy: str) -> None:
    if bad.any():
        raise InputError(f"Row {bad.arg_true()[0] + 1:,} of the table of counts {fault}. {remedy}")
