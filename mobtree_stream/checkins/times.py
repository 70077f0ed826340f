"""Reads times: ISO 8601 with or without an offset, or an epoch."""

import datetime
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.checkins.text import text_bytes
from mobtree_stream.compiled import compiled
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
_MONTH_STARTS = np.arange("1970-01", "2200-02", dtype="datetime64[M]").astype("datetime64[D]").view(np.int64)
_DASH, _PLUS, _COLON, _POINT, _SPACE, _T, _Z, _ZERO = b"-+:. TZ0"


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
    return _times(clock, offset)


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


def rfc3339_times(text: pl.Series) -> Times:
    """What `parse_times` gives for the values that are RFC 3339. No other is valid."""
    return _times(*_usual_form(text))


def _times(clock: NDArray[np.int64], offset: NDArray[np.int64]) -> Times:
    return Times(clock.clip(0, int(_LAST_US)), offset, offset != _INVALID)


def _usual_form(text: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    clock, offset = np.zeros(len(text), np.int64), np.full(len(text), _INVALID)
    _read_rfc3339(*text_bytes(text), _MONTH_STARTS, clock, offset)
    return clock, offset


@compiled
def _read_rfc3339(data: Any, starts: Any, month_starts: Any, clock: Any, offset: Any) -> None:
    """Nearly all times have this form, and a loop over its fixed places is ten times faster than strptime."""

    def byte(at: int) -> Any:
        return np.int64(data[np.uint64(at)])  # unsigned, which spares a check for a negative index

    def pair(at: int) -> Any:
        """Two digits as a number; anything else as one that no field allows."""
        tens, ones = byte(at) - _ZERO, byte(at + 1) - _ZERO
        return tens * 10 + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else 9999

    for row in range(len(clock)):
        at, end = starts[row], starts[row + 1]
        if end - at < 19 or not byte(at + 4) == byte(at + 7) == _DASH or byte(at + 10) not in (_T, _SPACE):
            continue
        year, month = pair(at) * 100 + pair(at + 2), pair(at + 5)
        hour, minute, second = pair(at + 11), pair(at + 14), pair(at + 17)
        if not (1970 <= year < 2200 and 1 <= month <= 12 and hour < 24 and minute < 60 and second <= 60):
            continue
        months = (year - 1970) * 12 + month - 1
        date = month_starts[months] + pair(at + 8) - 1
        if not (
            month_starts[months] <= date < month_starts[months + 1]
            and byte(at + 13) == byte(at + 16) == _COLON
        ):
            continue
        micros, at = (((date * 24 + hour) * 60 + minute) * 60 + min(second, 59)) * 1_000_000, at + 19
        if at < end and byte(at) == _POINT:
            unit, at = 100_000, at + 1
            while at < end and _ZERO <= byte(at) <= _ZERO + 9:
                micros, unit, at = micros + (byte(at) - _ZERO) * unit, unit // 10, at + 1
        clock[row] = micros
        if at == end:
            offset[row] = NAIVE
        elif end - at == 1 and byte(at) == _Z:
            offset[row] = 0
        elif end - at == 6 and byte(at) in (_PLUS, _DASH) and byte(at + 3) == _COLON:
            east = pair(at + 1) * 60 + pair(at + 4)
            if pair(at + 4) in (0, 15, 30, 45) and east <= (14 if byte(at) == _PLUS else 12) * 60:
                offset[row] = east if byte(at) == _PLUS else -east


def _other_forms(text: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    numbers = text.cast(pl.Float64, strict=False)
    clock, offset = _epochs(numbers)
    rows = (numbers.is_null() & text.is_not_null()).arg_true()
    if len(rows):
        clock[rows], offset[rows] = np.array([_iso(value[:64].upper()) for value in text.gather(rows)]).T
    return clock, offset


def _epochs(numbers: pl.Series) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    epoch = numbers.to_numpy()
    valid = np.abs(epoch) < 100 * _FIRST_MILLISECONDS  # or it is in a smaller unit, or no epoch
    epoch = np.where(valid, epoch, 0).clip(0, _LAST_US)
    clock = np.rint(epoch * np.where(epoch < _FIRST_MILLISECONDS, 1e6, 1e3)).clip(0, _LAST_US)
    return clock.astype(np.int64), np.where(valid, 0, _INVALID)


@lru_cache(maxsize=2**16)
def _iso(text: str) -> tuple[int, int]:
    try:
        moment = datetime.datetime.fromisoformat(text.replace(" UTC", "Z"))
    except ValueError:
        return 0, _INVALID
    east = moment.utcoffset()
    offset, rest = (NAIVE, 0) if east is None else divmod(east // _MICROSECOND, MINUTE_US)
    if rest or not (east is None or on_earth(offset)) or not _WITH_CLOCK.match(text):
        return 0, _INVALID
    return (moment.replace(tzinfo=None) - _EPOCH) // _MICROSECOND, offset
