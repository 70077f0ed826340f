"""Local dates as numbers (days since 1970-01-01), and runs of them."""

import datetime

import msgspec

DAY_US = 86_400_000_000
HOUR_US = 3_600_000_000
MINUTE_US = 60_000_000

NO_DATE = -1
"""Earlier than the date of any accepted event."""

_ORDINAL_OF_EPOCH = datetime.date(1970, 1, 1).toordinal()
_FIRST_MONDAY = 4


def to_date(number: int) -> datetime.date:
    return datetime.date.fromordinal(int(number) + _ORDINAL_OF_EPOCH)


def to_number(date: datetime.date) -> int:
    return date.toordinal() - _ORDINAL_OF_EPOCH


class DateRange(msgspec.Struct, frozen=True, order=True):
    """Dates from `start` to `end`, both included."""

    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start + 1

    def __str__(self) -> str:
        return f"{to_date(self.start)} to {to_date(self.end)}"


ALL_DATES = DateRange(0, 2**16 - 1)


def block_of(date: int, length: int) -> DateRange:
    """The block of `length` dates that holds `date`, counting blocks from Monday 1970-01-05.

    >>> print(block_of(to_number(datetime.date(2024, 3, 6)), 7))
    2024-03-04 to 2024-03-10
    """
    start = date - (date - _FIRST_MONDAY) % length
    return DateRange(start, start + length - 1)
