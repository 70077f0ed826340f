"""Which dates the counts audit looks at, and when."""

from collections.abc import Collection, Mapping

from mobtree_stream.dates import DateRange, block_of

WINDOW_DATES = 7


def newest_due(closed: int, flushed: int, every_days: int) -> int:
    """The last date of the newest window that is due."""
    return max(flushed, block_of(closed + 1, every_days).start - 1)


def due_windows(audited: int, newest: int, dates_with_events: Collection[int]) -> list[DateRange]:
    """Of the windows that end after `audited`: the newest and every seventh before it, oldest first.

    >>> due_windows(100, 120, {99, 101, 119})
    [DateRange(start=100, end=106), DateRange(start=114, end=120)]
    """
    ends = {date + (newest - date) % WINDOW_DATES for date in dates_with_events if date <= newest}
    return [window_from(end - WINDOW_DATES + 1) for end in sorted(ends) if end > audited]


def window_from(start: int) -> DateRange:
    return DateRange(start, start + WINDOW_DATES - 1)


def busiest_window(events: Mapping[int, int]) -> DateRange:
    """The earliest of the windows with the most events, given the events of each date.

    >>> busiest_window({100: 5, 110: 3, 116: 3, 117: 1})
    DateRange(start=110, end=116)
    """
    return window_from(
        max(sorted(events), key=lambda start: sum(events.get(start + day, 0) for day in range(WINDOW_DATES)))
    )
