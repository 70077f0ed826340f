"""Rewrites times and coordinates, as files spell them, in the form that events have."""

import datetime
import re
from itertools import compress, count

import polars as pl

from mobtree_stream.checkins.times import parse_offset, rfc3339_times
from mobtree_stream.errors import InputError

_PARTS = (
    r"(?i)^(?<before>.*?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?<fraction>[.,][0-9]+)?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<zone>(?:utc|gmt)?[+-][0-9:]+|utc|gmt|z)?(?<after>.*)$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FILLERS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|t|at|st|nd|rd|th|of")
_ORDERS = ("dmy", "mdy", "ymd")
_NO_VALUE = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"]


def respell_numbers(text: pl.Series) -> pl.Series:
    """Coordinates with a decimal comma, a typographic minus, or a word for "unknown"."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    return text.replace(_NO_VALUE, None).str.normalize("NFKC").str.replace_many({",": ".", "\u2212": "-"})


class TimeSpelling:
    """Respells one file's times. It remembers what the file has shown of the order in its dates."""

    def __init__(self, date_order: str | None) -> None:
        self._given, self._orders = date_order, list(_ORDERS)

    def respell(self, text: pl.Series, lines: pl.Series) -> pl.Series:
        """What cannot be understood is left as it is, to be rejected."""
        rows = pl.Series(~rfc3339_times(text).valid).arg_true()
        is_epoch = text.gather(rows).cast(pl.Float64, strict=False).is_not_null()
        rows = rows.filter(~is_epoch)
        if not len(rows):
            return text
        odd = text.gather(rows).str.normalize("NFKC")  # full-width digits, and narrow spaces before AM and PM
        parts = odd.str.extract_groups(_PARTS).struct.unnest()
        parts = parts.with_columns(date=pl.col("before") + " " + pl.col("after"), line=lines.gather(rows))
        spellings = parts.drop_nulls("date").unique("date", keep="first", maintain_order=True)
        readings = [_readings(spelling[:80]) for spelling in spellings["date"]]
        order = self._given or self._settle(readings, spellings)
        dates = [reading[order].isoformat() if order in reading else None for reading in readings]

        zones = parts["zone"].drop_nulls().unique().to_list()
        hour, half = pl.col("hour").cast(pl.Int32), pl.col("half").str.to_lowercase()
        hour = pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
        spelled = pl.format(
            "{}T{}:{}:{}{}{}",
            pl.col("date").replace_strict(spellings["date"], dates, default=None, return_dtype=pl.String),
            hour.cast(pl.String).str.zfill(2),
            pl.col("minute"),
            pl.col("second").fill_null("00"),
            pl.col("fraction").fill_null("").str.replace(",", "."),
            pl.col("zone").replace_strict(
                zones, list(map(_offset, zones)), default="", return_dtype=pl.String
            ),
        )
        return text.clone().scatter(rows, parts.select(spelled).to_series().fill_null(odd))

    def _settle(self, readings: list[dict[str, datetime.date]], spellings: pl.DataFrame) -> str:
        """The one order under which all the dates exist; or any, while it makes no difference."""
        known = [reading for reading in readings if reading]
        dates = {
            order: [reading[order] for reading in known]
            for order in self._orders
            if all(order in r for r in known)
        }
        # Taking days for years, as in 13/03/24 and 28/03/24, spreads a few weeks over decades.
        spans = {order: (max(each) - min(each)).days if each else 0 for order, each in dates.items()}
        likely = [order for order in dates if spans[order] <= max(365, 10 * min(spans.values()))]
        if len({tuple(dates[order]) for order in likely}) == 1:
            self._orders = likely
            return likely[0]
        unclear = (len({reading.get(order) for order in self._orders}) > 1 for reading in readings)
        spelling, line = spellings.select("date", "line").row(next(compress(count(), unclear), 0))
        raise InputError(
            f"line {line}: the dates, such as {spelling.strip()!r}, do not tell the order of day, month and year. "
            f"Set --date-order to {' or '.join(likely or _ORDERS)}."
        )


def _offset(spelling: str) -> str:
    minutes = parse_offset(spelling)
    if minutes is None:
        return spelling
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))


def _readings(spelling: str) -> dict[str, datetime.date]:
    """The date that the words mean under each order, where there is one."""
    words = [
        word for word in re.findall(r"[^\W\d]+|[0-9]+", spelling.lower()) if not _FILLERS.fullmatch(word)
    ]
    numbers = [word for word in words if word.isdecimal()]
    months = [str(_MONTHS.index(word[:3]) + 1) for word in words if word[:3] in _MONTHS]
    if len(words) == 1 and len(words[0]) == 8 and numbers:
        words = numbers = [words[0][:4], words[0][4:6], words[0][6:]]
    if len(words) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        return {}
    if len(numbers[0]) == 4:
        orders = dict.fromkeys(_ORDERS, (numbers[0], (months or numbers[1:])[0], numbers[-1]))
    elif months:
        orders = dict.fromkeys(_ORDERS, (numbers[1], months[0], numbers[0]))
    else:
        first, second, third = numbers
        orders = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": (first, second, third)}
    return {order: date for order, parts in orders.items() if (date := _date(*parts))}


def _date(year: str, month: str, day: str) -> datetime.date | None:
    layout = "%y %m %d" if len(year) == 2 else "%Y %m %d"
    try:
        return datetime.datetime.strptime(f"{year} {month} {day}", layout).date()
    except ValueError:
        return None
