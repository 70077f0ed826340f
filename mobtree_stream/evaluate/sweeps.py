"""The paper's Table 1, Table 2 and Figure 3: every model over depth and L, with three seeds."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from mobtree_stream.checkins.records import Visits
from mobtree_stream.errors import InputError
from mobtree_stream.evaluate.extras import require
from mobtree_stream.evaluate.metrics import Metrics, measure
from mobtree_stream.evaluate.models import MODELS, TREES, fit_model
from mobtree_stream.evaluate.protocol import encode_parts, split_visits
from mobtree_stream.settings import Settings

DEPTHS = (3, 4, 5, 6)
MAX_RANKS = (2, 3, 4, 5, 6)
SEEDS = 3

_KEYS = ("model", "max_rank", "depth")
_METRICS = Metrics.__struct_fields__


def sweep(
    visits: Visits,
    settings: Settings,
    out_dir: Path | str,
    users: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> list[Path]:
    """Write the tables and pictures into `out_dir` and return their paths.

    At depth D every model may have 2^D leaves. The trees run at each depth and the baselines at the settings'
    depth. Each seed draws its own sample of `users`. `progress` is called with the fits done and their total.
    """
    require("sklearn", "matplotlib")
    from mobtree_stream.evaluate import pictures  # imports matplotlib

    folder = Path(out_dir)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot create {folder}: {error.strerror}; choose another --out.") from None

    runs = _runs(visits, settings, users, progress or (lambda _done, _total: None))
    means = runs.group_by(_KEYS, maintain_order=True).agg(
        pl.col(_METRICS).mean(), pl.col("l2_day", "kl").std().name.suffix("_sd")
    )
    trees = means.filter(pl.col("model").is_in(TREES))
    tables = {
        "runs": runs,
        "table1": means.filter(depth=settings.depth).sort("max_rank", maintain_order=True),
        "table2": trees.filter(max_rank=settings.max_rank).sort("model", "depth"),
        "figure3": trees.select(*_KEYS, "kl", "kl_sd", "l2_day", "l2_day_sd").sort(_KEYS),
    }
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", float_precision=4)
    pictures.draw_table1(tables["table1"], folder / "table1.png")
    pictures.draw_table2(tables["table2"], folder / "table2.png")
    pictures.draw_figure3(tables["figure3"], folder / "figure3.png")
    return [folder / f"{name}.csv" for name in tables] + [folder / f"{name}.png" for name in list(tables)[1:]]


def _runs(
    visits: Visits, settings: Settings, users: int | None, progress: Callable[[int, int], None]
) -> pl.DataFrame:
    """One row for each seed, L, model and depth."""
    max_ranks = sorted({*MAX_RANKS, settings.max_rank})
    fits = [
        (name, depth)
        for name, depth in product(MODELS, sorted({*DEPTHS, settings.depth}))
        if name in TREES or depth == settings.depth
    ]
    rows: list[dict[str, Any]] = []
    total = SEEDS * len(max_ranks) * len(fits)
    progress(0, total)
    for seed in ((settings.seed + offset) % 2**32 for offset in range(SEEDS)):
        train, test = split_visits(visits, replace(settings, seed=seed), users)
        for max_rank in max_ranks:
            encoding = replace(settings, seed=seed, max_rank=max_rank)
            parts = encode_parts(train, test, encoding)
            for name, depth in fits:
                model = fit_model(name, parts.train, replace(encoding, depth=depth, max_leaves=2**depth))
                metrics = msgspec.structs.asdict(measure(model, parts.test))
                rows.append({"model": name, "max_rank": max_rank, "depth": depth, "seed": seed, **metrics})
                progress(len(rows), total)
    return pl.DataFrame(rows, schema_overrides={"rho": pl.Float64})
