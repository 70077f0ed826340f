"""The commands as functions."""

from __future__ import annotations

import dataclasses
import datetime
import re
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import polars as pl

from mobtree.frames import NamedDays
from mobtree_stream import pipeline
from mobtree_stream import simulate as city
from mobtree_stream.audit.result import Audit
from mobtree_stream.audit.table_file import open_table
from mobtree_stream.checkins.files import Reading, Source
from mobtree_stream.checkins.rejects import reject_lines
from mobtree_stream.errors import InputError
from mobtree_stream.history import History
from mobtree_stream.settings import Settings
from mobtree_stream.tree import Tree, new_tree
from streams.services import Services

if TYPE_CHECKING:
    from mobtree_stream.evaluate import Evaluation

_READ_AS_TEXT = re.compile(r"^object$|^geometry$|UTC[+-]|FixedOffset|tzoffset")


def run(checkins: Any, **settings: Any) -> pipeline.Result:
    """What `mobtree run` finds: `days`, `tree`, `releases`, `audits`, `alerts` and `summary`.

    The whole input is one period, unless `period_days` is given.
    """
    auditing = settings.get("audit_every_days") != 0
    with _history(checkins, settings, with_sightings=auditing, with_ids=True) as (history, chosen):
        result = pipeline.run(history, chosen, one_period=settings.get("period_days") is None)
    result.days = NamedDays.of(result.days, history.ids)
    return result


def encode(checkins: Any, **settings: Any) -> NamedDays:
    """The encoded days, sorted by date. `to_dense()` gives the paper's matrices, and `to_frame()` a table.

    >>> import polars as pl
    >>> checkins = pl.DataFrame({"user": ["ann"], "time": ["2024-03-05T23:30:00Z"], "place": ["cafe"]})
    >>> days = encode(checkins, timezone="Asia/Tokyo")
    >>> days.to_dense().shape
    (1, 48, 6)
    >>> days.to_frame().rows()
    [('ann', datetime.date(2024, 3, 6), False, 17, 0, 1.0)]
    """
    with _history(checkins, settings, with_sightings=False, with_ids=True) as (history, chosen):
        return NamedDays.of(history.encode(chosen), history.ids)


def tree(**settings: Any) -> Tree:
    """A new tree, with `fit`, `partial_fit` and `predict`. `tree="fixed"` gives the paper's."""
    return new_tree(_settings(settings))


def audit(
    checkins: Any,
    *,
    start: datetime.date | str | None = None,
    counts: Any = None,
    advise: bool = False,
    **settings: Any,
) -> Audit:
    """The `counts` audit of seven dates; or that of `counts`, a published frame or file of cell, time and count.

    >>> audit(simulate(users=200, days=7, kind="dense")).verdict
    'leak'
    """
    if isinstance(counts, str | Path):
        counts = open_table(Path(counts), _settings(settings))
    table = None if counts is None else _frame(counts)
    start = datetime.date.fromisoformat(start) if isinstance(start, str) else start
    with _history(checkins, settings, with_sightings=True) as (history, chosen):
        return pipeline.audit_week(history, chosen, start, table=table, with_advice=advise)


def evaluate(
    checkins: Any, *, users: int | None = None, sweep: Path | str | None = None, **settings: Any
) -> Evaluation:
    """The paper's protocol, with baselines and linkability. It needs the `evaluate` extra.

    `sweep` is a folder for the paper's tables and figure.

    >>> models = evaluate(simulate(users=100, days=21)).models
    >>> models["adaptive"].l2_day < models["mean"].l2_day
    True
    """
    from mobtree_stream import evaluate as protocol

    with _history(checkins, settings, with_sightings=True) as (history, chosen):
        if sweep:
            protocol.sweep(history.visits(), chosen, sweep, users)
        return protocol.evaluate(history.visits(), chosen, users, sightings=history.sightings())


def simulate(users: int, days: int, **options: Any) -> pl.DataFrame:
    """The check-ins of a seeded city, with the planted `routine` of each. `kind="dense"` fills every slot."""
    return pl.concat(city.simulate(users, days, **options))


@contextmanager
def _history(checkins: Any, given: dict[str, Any], **kept: bool) -> Iterator[tuple[History, Settings]]:
    settings = _settings(given)
    sources: list[Source] = [
        each if isinstance(each, str | Path) else _frame(each)
        for each in (checkins if isinstance(checkins, list | tuple) else [checkins])
    ]
    reading = Reading(sources, settings, Services().secret_or_seed(settings.seed), time.time_ns() // 1000)
    with History(**kept) as history:
        history.read(reading)
        yield history, settings
        for line in reject_lines(history.rejects, reading.names):
            warnings.warn(f"Rejected {line}", stacklevel=4)


def _settings(given: dict[str, Any]) -> Settings:
    names = [field.name for field in dataclasses.fields(Settings)]
    if unknown := given.keys() - names:
        raise InputError(f"{min(unknown)} is no setting. The settings are {', '.join(names)}.")
    # A NumPy scalar has `item`, and a dict stands for the text that `columns` takes.
    plain = {name: getattr(value, "item", lambda value=value: value)() for name, value in given.items()}
    if isinstance(plain.get("columns"), dict):
        plain["columns"] = ",".join(f"{field}={name}" for field, name in plain["columns"].items())
    try:
        return msgspec.convert(
            {name: value for name, value in plain.items() if value is not None}, Settings, strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace("`$.", "`")) from None


def _frame(data: Any) -> pl.DataFrame:
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return data.lazy().collect()
    if not hasattr(data, "reset_index"):
        raise InputError(
            f"Got a {type(data).__name__}. Give a pandas or Polars data frame, or paths of files."
        )
    # Only pandas gets here. Polars takes no mixed types, shapes, or zones that are offsets; their text does.
    data = data.reset_index() if any(data.index.names) and not set(data.index.names) & set(data) else data
    text = {name: "string" for name, kind in data.dtypes.items() if _READ_AS_TEXT.search(str(kind))}
    frame: pl.DataFrame = pl.from_pandas(data.astype(text).rename(columns=str))
    return frame
