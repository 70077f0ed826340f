"""Days as JSON Lines."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from mobtree_stream.arrays import run_starts
from mobtree_stream.days.days import Days

_DAYS_AT_ONCE = 100_000


def json_lines(days: Days, show: Callable[[int], str] = '"{:016x}"'.format) -> Iterator[str]:
    """Blocks of lines. `show` gives a user as JSON; by default as 16 hex digits."""
    for first in range(0, len(days), _DAYS_AT_ONCE):
        part = days[first : first + _DAYS_AT_ONCE]
        users, which = np.unique(part.user, return_inverse=True)
        shown = list(map(show, users.tolist()))
        opening = pl.DataFrame(
            {
                "user": pl.Series(shown).gather(which),
                "date": pl.Series(part.date).cast(pl.Date),
                "warm": part.warm,
            }
        ).select(
            pl.format('{{"version":1,"user":{},"date":"{}","warm":{},"slots":{{', "user", "date", "warm")
        )

        # Each entry becomes its own stretch of text, with whatever opens before it and closes after it.
        slot, rank = np.divmod(part.column, part.max_rank + 1)
        new_slot, new_day = np.zeros((2, len(slot) + 1), bool)
        new_slot[run_starts(part.row, slot)], new_day[part.starts] = True, True
        entries = pl.DataFrame(
            {
                "opening": opening.to_series().gather(part.row),
                "slot": slot,
                "rank": rank,
                "share": part.share,
                "opens_day": new_day[:-1],
                "opens_slot": new_slot[:-1],
                "closes_slot": new_slot[1:],
                "closes_day": new_day[1:],
            }
        )
        text = pl.concat_str(
            pl.when("opens_day").then("opening").otherwise(pl.lit(",")),
            pl.when("opens_slot").then(pl.format('"{}":{{', "slot")),
            pl.format('"{}":{}', "rank", "share"),
            pl.when("closes_slot").then(pl.lit("}")),
            pl.when("closes_day").then(pl.lit("}}\n")),
            ignore_nulls=True,
        )
        yield entries.select(text.str.join("")).item()
