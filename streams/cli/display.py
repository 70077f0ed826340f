"""Results on standard output; progress and remarks on standard error. Users' text is never markup."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec

if TYPE_CHECKING:
    from mobtree_stream.audit.result import Audit
    from mobtree_stream.checkins.rejects import Rejected
    from mobtree_stream.release.release import Release

_T = TypeVar("_T")
_EXAMPLES = 5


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


def reject_lines(rejects: Rejected, files: Sequence[str] | None) -> Iterator[str]:
    """For each reason: how many, the first few places, the cause and the remedy."""
    from mobtree_stream.checkins.rejects import Reason, count_reasons, explain

    for reason, count in count_reasons(rejects).most_common():
        first = list(explain(rejects[rejects["reason"] == Reason[reason]][:_EXAMPLES], files))
        places = [
            f"{each.file} line {each.line}" if files else f"partition {each.partition} offset {each.offset}"
            for each in first
        ]
        more = ", ..." if count > len(first) else ""
        yield f"{count:,} {reason} ({', '.join(places)}{more}): {first[0].cause} {first[0].remedy}"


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
