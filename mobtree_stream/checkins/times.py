"""Reads times: ISO 8601 with or without an offset, or an epoch."""

import datetime
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.dates import MINUTE_US

NAIVE = 2**15 - 1
"""The offset of a time that gives none."""

_INVALID = NAIVE - 1
_OFFSET = re.compile(r"(?:UTC|GMT)?([+-])(\d\d?):?([0-5]\d)?", re.ASCII)
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_FIRST_MILLISECONDS = 1e11  # as seconds the year 5138, as milliseconds 1973
_LAST_US = 5.6e15  # the year 2147: far enough to be rejected as future, and its date fits in 16 bits
_WITH_CLOCK = re.compile(r"[\dW-]{8,10}[T ]\d\d:?\d\d", re.ASCII)


class Times(NamedTuple):
    clock: NDArray[np.int64]  # (n,) what the clock showed, in microseconds since 1970-01-01T00:00
    offset: NDArray[np.int64]  # (n,) minutes east, or NAIVE
    valid: NDArray[np.bool_]  # (n,)


def parse_times(values: pl.Series) -> Times:
    """Each value is read on its own merits, so a result never depends on the rest of the batch."""
    if values.dtype == pl.String:
        clock, offset = _usual_form(values)
        odd = np.flatnonzero(offset == _INVALID)
        if len(odd):
            clock[odd], offset[odd] = _other_forms(values.gather(odd).str.strip_chars())
    else:
        clock, offset = _epochs(values)
    return Times(clock.clip(0, int(_LAST_US)), offset, offset != _INVALID)


@lru_cache(maxsize=1024)
def parse_offset(text: str) -> int | None:
    """Minutes east of `Z`, `+09:00` and the like; None for anything that no place on Earth uses."""
    text = text.strip().upper()
    if text in ("Z", "UTC", "GMT"):
        return 0
    if not (match := _OFFSET.fullmatch(text)):
        return None
    minutes = (int(match[2]) * 60 + int(match[3] or 0)) * (-1 if match[1] == "-" else 1)
    return minutes if on_earth(minutes) else None


def on_earth(minutes_east: int) -> bool:
    return -12 * 60 <= minutes_east <= 14 * 60 and minutes_east % 15 == 0


def _usual_form(text: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """RFC 3339, whose first 19 characters have fixed places."""
    head, tail = text.str.slice(0, 19), text.str.slice(19).fill_null("")
    seconds = _fixed(head, "T")
    if seconds.null_count():
        seconds = seconds.fill_null(_fixed(head, " "))
    clock = seconds.fill_null(0).to_numpy(writable=True)
    fractional = tail.str.starts_with(".")
    if fractional.any():
        zone = tail.str.slice(1).str.strip_chars_start("0123456789").zip_with(fractional, tail)
        fraction = tail.str.head(tail.str.len_chars() - zone.str.len_chars()).str.slice(1, 6)
        clock += fraction.str.pad_end(6, "0").cast(pl.Int64).to_numpy()
        tail = zone
    spellings = tail.unique().to_list()
    offsets = [NAIVE if not spelling else parse_offset(spelling[:32]) for spelling in spellings]
    offset = tail.replace_strict(spellings, offsets, return_dtype=pl.Int64).fill_null(_INVALID)
    return clock, np.where(seconds.is_null().to_numpy(), _INVALID, offset.to_numpy())


def _fixed(head: pl.Series, between: str) -> pl.Series:
    parsed = head.str.to_datetime(f"%Y-%m-%d{between}%H:%M:%S", time_unit="us", strict=False, cache=False)
    return parsed.to_physical()


def _other_forms(text: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    numbers = text.cast(pl.Float64, strict=False)
    clock, offset = _epochs(numbers)
    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    if len(rows):
        clock[rows], offset[rows] = np.array([_iso(value[:64].upper()) for value in text.gather(rows)]).T
    return clock, offset


def _epochs(numbers: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    epoch = numbers.to_numpy()
    valid = np.isfinite(epoch)
    epoch = np.where(valid, epoch, 0).clip(0, _LAST_US)
    clock = np.rint(epoch * np.where(epoch < _FIRST_MILLISECONDS, 1e6, 1e3)).clip(0, _LAST_US)
    return clock.astype(np.int64), np.where(valid, 0, _INVALID)


@lru_cache(maxsize=2**16)
def _iso(text: str) -> tuple[int, int]:
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return 0, _INVALID
    east = moment.utcoffset()
    offset, rest = (NAIVE, 0) if east is None else divmod(east // _MICROSECOND, MINUTE_US)
    if rest or not (east is None or on_earth(offset)) or not _WITH_CLOCK.match(text):
        return 0, _INVALID
    return (moment.replace(tzinfo=None) - _EPOCH) // _MICROSECOND, offset
