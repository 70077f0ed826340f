"""Rewrites times and coordinates, as files spell them, in the form that events have."""

import datetime
import re

import polars as pl

from mobtree_stream.checkins.times import is_rfc3339, parse_offset
from mobtree_stream.errors import InputError

_PARTS = (
    r"(?i)^(?<before>.*?)(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?<fraction>[.,][0-9]+)?)?"
    r"\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<zone>(?:utc|gmt)?[+-][0-9:]+|utc|gmt|z)?(?<after>.*)$"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_FILLERS = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|t|at|st|nd|rd|th|of")
_NO_VALUE = ["NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", "\\N"]


def respell_numbers(text: pl.Series) -> pl.Series:
    """Coordinates with a decimal comma, a typographic minus, or a word for "unknown"."""
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    return text.replace(_NO_VALUE, None).str.normalize("NFKC").str.replace_many({",": ".", "\u2212": "-"})


class TimeSpelling:
    """Respells one file's times. It remembers whether the file puts the day or the month first."""

    def __init__(self, date_order: str | None) -> None:
        self._order = date_order

    def respell(self, text: pl.Series, lines: pl.Series) -> pl.Series:
        """What cannot be understood is left as it is, to be rejected."""
        rows = pl.Series(~is_rfc3339(text)).arg_true()
        rows = rows.filter(
            text.gather(rows).cast(pl.Float64, strict=False).is_null()
        )  # an epoch needs nothing
        if not len(rows):
            return text
        odd = text.gather(rows).str.normalize("NFKC")  # full-width digits, and narrow spaces before AM and PM
        parts = odd.str.extract_groups(_PARTS).struct.unnest()
        parts = parts.with_columns(date=pl.col("before") + " " + pl.col("after"), line=lines.gather(rows))
        spellings = parts.drop_nulls("date").unique("date", keep="first", maintain_order=True)
        readings = [_readings(spelling[:80]) for spelling in spellings["date"]]
        order = self._order or self._settle(readings, spellings)
        dates = [reading.get(order) for reading in readings]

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

    def _settle(self, readings: list[dict[str, str]], spellings: pl.DataFrame) -> str:
        """The one order under which the dates exist; or either, while it makes no difference."""
        evidence = {next(iter(reading)) for reading in readings if len(reading) == 1}
        if len(evidence) == 1:
            self._order = evidence.pop()
            return self._order
        for reading, spelling, line in zip(readings, spellings["date"], spellings["line"], strict=True):
            if reading.get("dmy") != reading.get("mdy"):
                raise InputError(
                    f"line {line}: the dates, such as {spelling.strip()!r}, do not tell whether the day or the "
                    "month comes first. Set --date-order dmy or --date-order mdy."
                )
        return "dmy"


def _offset(spelling: str) -> str:
    minutes = parse_offset(spelling)
    if minutes is None:
        return spelling
    return "{}{:02}:{:02}".format("-" if minutes < 0 else "+", *divmod(abs(minutes), 60))


def _readings(spelling: str) -> dict[str, str]:
    """The ISO date that the words mean with the day first, and with the month first, where there is one."""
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
        orders = dict.fromkeys(("dmy", "mdy"), (numbers[0], (months or numbers[1:])[0], numbers[-1]))
    elif months:
        orders = dict.fromkeys(("dmy", "mdy"), (numbers[1], months[0], numbers[0]))
    else:
        orders = {"dmy": (numbers[2], numbers[1], numbers[0]), "mdy": (numbers[2], numbers[0], numbers[1])}
    return {order: date for order, parts in orders.items() if (date := _iso_date(*parts))}


def _iso_date(year: str, month: str, day: str) -> str | None:
    try:
        moment = datetime.datetime.strptime(
            f"{year} {month} {day}", "%y %m %d" if len(year) == 2 else "%Y %m %d"
        )
    except ValueError:
        return None
    return moment.date().isoformat()
