"""Results as Polars data frames; `.to_pandas()` gives pandas's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields

import numpy as np
import polars as pl

from mobtree_stream.audit.result import Audit
from mobtree_stream.days.days import Days
from mobtree_stream.release.release import Release
from mobtree_stream.release.table import COLUMNS, tidy_rows

_GAPS = [(gap, part) for gap in ("recovery_gap", "membership_gap") for part in ("value", "low", "high")]


@dataclass(frozen=True, eq=False, repr=False)
class NamedDays(Days):
    """Days that know their users' own ids."""

    ids: Mapping[int, str]  # by pseudonym

    @classmethod
    def of(cls, days: Days, ids: Mapping[int, str]) -> "NamedDays":
        return cls(**{field.name: getattr(days, field.name) for field in fields(Days)}, ids=ids)

    def index(self) -> pl.DataFrame:
        """One row a day: user, date and warm. It lines up with `to_dense()` and with a tree's `predict`."""
        user = pl.Series(self.user).replace_strict(self.ids, return_dtype=pl.String)
        return pl.DataFrame({"user": user, "date": pl.Series(self.date).cast(pl.Date), "warm": self.warm})

    def to_frame(self) -> pl.DataFrame:
        """One row for each rank seen in a slot: user, date, warm, slot, rank and share."""
        slot, rank = np.divmod(self.column.astype(np.int32), self.max_rank + 1)
        return self.index()[self.row].hstack(pl.DataFrame({"slot": slot, "rank": rank, "share": self.share}))


def releases_frame(releases: Iterable[Release]) -> pl.DataFrame:
    """One row for each period, cluster, slot and rank, as in `releases.csv`."""
    return pl.DataFrame(list(tidy_rows(releases)), schema=COLUMNS, orient="row", infer_schema_length=None)


def audits_frame(audits: Iterable[Audit]) -> pl.DataFrame:
    """One row an audit, with both gaps and their intervals."""
    plain = ("subject", "start", "end", "users", "verdict", "reason")
    rows = [
        [getattr(audit, name) for name in plain]
        + [getattr(getattr(audit, gap), part, None) for gap, part in _GAPS]
        for audit in audits
    ]
    names = [*plain, *(gap if part == "value" else f"{gap}_{part}" for gap, part in _GAPS)]
    return pl.DataFrame(rows, schema=names, orient="row", infer_schema_length=None)
