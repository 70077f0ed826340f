"""Releases as one tidy table: a row for each period, cluster, slot and column of the prototype."""

import csv
from collections.abc import Iterable, Iterator
from typing import TextIO

from mobtree_stream.release.labels import clock, rank_name
from mobtree_stream.release.release import Release

COLUMNS = (
    *("release", "start", "end", "k", "kept"),
    *("cluster", "path", "label", "users", "days", "weekday_share", "weekend_share"),
    *("change", "share_change", "distance"),
    *("slot", "time", "rank", "place", "share"),
)


def write_csv(releases: Iterable[Release], file: TextIO) -> None:
    """Write the table to a file opened with `newline=""`. No text in it is a formula to a spreadsheet."""
    writer = csv.writer(file)
    writer.writerow(COLUMNS)
    writer.writerows([as_text(value) for value in row] for row in tidy_rows(releases))


def tidy_rows(releases: Iterable[Release]) -> Iterator[tuple[object, ...]]:
    """Rows of `COLUMNS`. Shares of 0 are left out, and `rank` is None for "missing"."""
    for release in releases:
        period = (release.id, release.start, release.end, release.k, release.kept)
        for c in release.clusters:
            change = (c.change.status, c.change.share, c.change.distance) if c.change else (None, None, None)
            cluster = (c.id, c.path, c.label, c.users, c.days, c.weekday_share, c.weekend_share, *change)
            slots, max_rank = len(c.prototype), len(c.prototype[0]) - 2
            for slot, shares in enumerate(c.prototype):
                for rank, share in enumerate(shares):
                    if share:
                        place = (rank if rank <= max_rank else None, rank_name(rank, max_rank))
                        yield *period, *cluster, slot, clock(slot, slots), *place, share


def as_text(value: object) -> object:
    """Put a quote before text that a spreadsheet would run. Numbers stay numbers.

    >>> as_text("=1+1"), as_text(-0.5)
    ("'=1+1", -0.5)
    """
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value
