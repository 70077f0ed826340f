"""Results on standard output; progress and remarks on standard error. Users' text is never markup."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

if TYPE_CHECKING:
    from mobtree_stream.audit.result import Audit, Band
    from mobtree_stream.checkins.rejects import Rejected
    from mobtree_stream.release.release import Release

_T = TypeVar("_T")


def say(text: str) -> None:
    click.echo(text, err=True)


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A column whose name starts with `>` is set to the right."""
    from rich.console import Console
    from rich.table import Column, Table

    heads = (Column(name.lstrip(">"), justify="right" if name[0] == ">" else "left") for name in columns)
    table = Table(*heads, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*("-" if cell is None else str(cell) for cell in row))
    Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 200).print(
        table
    )


@contextmanager
def progress(title: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """A bar, if standard error is a terminal. Call the result with each amount that is done."""
    if not sys.stderr.isatty():
        yield lambda _amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda amount: bar.advance(task, amount)


def track(items: Iterable[_T], total: int, title: str, /) -> Iterator[_T]:
    with progress(title, total) as advance:
        for item in items:
            yield item
            advance(1)


def account_line(summary: dict[str, Any]) -> str:
    events, days = summary["events"], summary["days"]
    parts = ", ".join(f"{events[name]:,} {name}" for name in ("accepted", "duplicate", "late", "rejected"))
    return (
        f"{events['received']:,} events: {parts}. "
        f"{summary['users']:,} users, {days['encoded']:,} days ({days['warm']:,} warm)."
    )


def say_rejects(rejects: Rejected, files: Sequence[str] | None, *, err: bool = True) -> None:
    from mobtree_stream.checkins.rejects import reject_lines

    for line in reject_lines(rejects, files):
        click.echo(line, err=err)


def print_routines(release: Release) -> None:
    click.echo(
        f"\nRoutines of {release.start} to {release.end}: {len(release.clusters)} clusters, each number from "
        f"{release.k} users or more; {release.kept:.0%} of the observed slots kept."
    )
    clusters = sorted(release.clusters, key=lambda cluster: -cluster.days)
    print_table(
        [">id", ">users", ">days", "routine"],
        [(c.id, f"{c.users:,}", f"{c.days:,}", c.label) for c in clusters],
    )


def print_audit(audit: Audit) -> None:
    click.echo(
        f"{audit.verdict}: {audit.subject} of {audit.start} to {audit.end}, {audit.users:,} users. {audit.reason}"
    )


def print_findings(audit: Audit) -> None:
    """The figures behind a verdict."""
    bands: list[tuple[str, Audit | Band]] = [(f"home cell of {band.name}", band) for band in audit.bands]
    gaps = [
        (name, f"{each.users:,}", each.recovery_gap, each.membership_gap)
        for name, each in [("all", audit), *bands]
    ]
    attackers = [
        (
            name,
            f"{score.accuracy:.3f}",
            rounded(score.error_km),
            " ".join(f"{share:.2f}" for share in score.uniqueness or ()),
        )
        for name, score in audit.attackers.items()
    ]
    advice = [(each.rules, f"{each.error:.3f}") for each in audit.advice]
    for columns, rows in (
        (["users", ">number", ">recovery_gap", ">membership_gap"], gaps if audit.recovery_gap else []),
        (["attacker", ">accuracy", ">error_km", "uniqueness of the top 1 to 5"], attackers),
        (["rules that pass, least damaging first", ">error"], advice),
    ):
        if rows:
            click.echo()
            print_table(columns, rows)


def rounded(value: object) -> object:
    return f"{value:.3f}" if isinstance(value, float) else value
