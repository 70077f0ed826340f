"""The sweep's tables as pictures. Bars show one standard deviation over the seeds."""

from pathlib import Path
from typing import Any

import polars as pl
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_TITLES = {
    "l2_day": "Error of a day (l2_day)",
    "kl": "KL divergence",
    "k_min": "Users in the smallest leaf (k_min)",
    "k_median": "Users in the median leaf",
    "rho": "Correlation of users and error (rho)",
    "max_rank": "L (max-rank)",
    "depth": "Depth D (at most $2^D$ leaves)",
}
# Okabe and Ito's colours, with a marker each for print.
_STYLES: dict[str, dict[str, Any]] = {
    "adaptive": {"color": "#0072B2", "marker": "o", "zorder": 3},
    "fixed": {"color": "#D55E00", "marker": "s"},
    "mean": {"color": "#555555", "marker": "x"},
    "kmeans": {"color": "#009E73", "marker": "^"},
    "dbscan": {"color": "#CC79A7", "marker": "D"},
}


def draw_table1(table: pl.DataFrame, path: Path) -> None:
    title = f"Table 1: trees and baselines on the test days, at most {2 ** table['depth'][0]} leaves"
    _draw_models(table, "max_rank", ("l2_day", "k_min", "k_median"), title).savefig(path)


def draw_table2(table: pl.DataFrame, path: Path) -> None:
    title = f"Table 2: the trees by depth, L = {table['max_rank'][0]}"
    _draw_models(table, "depth", ("l2_day", "k_min", "rho"), title).savefig(path)


def draw_figure3(table: pl.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 7), dpi=120, layout="constrained")
    figure.suptitle("Figure 3: error by L and depth")
    grid = figure.subplots(2, 2, sharey="row")
    for row, metric in zip(grid, ("kl", "l2_day"), strict=True):
        for axes, ((model,), of_model) in zip(row, table.group_by("model", maintain_order=True), strict=True):
            axes.set_title(f"{model} tree")
            depths = of_model.partition_by("depth")
            for index, line in enumerate(depths):
                colour = colormaps["viridis"](0.85 * index / len(depths))
                _line(
                    axes,
                    line,
                    "max_rank",
                    metric,
                    label=f"depth {line['depth'][0]}",
                    color=colour,
                    marker="o",
                )
    for axes in grid.flat:
        axes.label_outer()
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path)


def _draw_models(table: pl.DataFrame, across: str, metrics: tuple[str, ...], title: str) -> Figure:
    figure = Figure(figsize=(12, 4.2), dpi=120, layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(1, len(metrics))
    for axes, metric in zip(panels, metrics, strict=True):
        for (model,), line in table.group_by("model", maintain_order=True):
            _line(axes, line, across, metric, label=model, **_STYLES[model])
        if metric.startswith("k_"):
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:,.0f}")
            axes.set_ylim(0.8, 1.5 * table[metric].to_numpy().max())
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def _line(axes: Axes, line: pl.DataFrame, across: str, metric: str, **style: Any) -> None:
    spread = line[f"{metric}_sd"].to_numpy() if f"{metric}_sd" in line.columns else None
    axes.errorbar(line[across].to_numpy(), line[metric].to_numpy(), spread, capsize=3, **style)
    axes.set(xlabel=_TITLES[across], ylabel=_TITLES[metric], xticks=line[across].to_list())
    axes.grid(visible=True, alpha=0.3)
