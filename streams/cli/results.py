"""Writes a run's folder, and prints what it found."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from mobtree_stream.checkins.rejects import explain
from mobtree_stream.pipeline import Result
from mobtree_stream.release.table import write_csv
from mobtree_stream.report import render_report, verdict_sentence
from streams.cli import display


def deliver(
    result: Result, out: Path, title: str, files: Sequence[str] | None, as_json: bool, **marks: Any
) -> None:
    """`marks`, such as private=True, go into the summary and into every release, audit and alert."""
    summary = result.summary | marks
    private = {"private": True} if marks.get("private") else {}
    (out / "summary.json").write_bytes(msgspec.json.format(msgspec.json.encode(summary)) + b"\n")
    for name, records in (
        ("releases", result.releases),
        ("audits", result.audits),
        ("alerts", result.alerts),
    ):
        _write_lines(out / f"{name}.jsonl", (private | msgspec.to_builtins(record) for record in records))
    _write_lines(out / "rejects.jsonl", explain(result.rejects, files))
    with (out / ("releases.private.csv" if private else "releases.csv")).open(
        "w", newline="", encoding="utf-8"
    ) as file:
        write_csv(result.releases, file)
    report = render_report(title, summary, result.releases, result.audits)
    (out / "report.html").write_text(report, encoding="utf-8", errors="replace")

    display.say_rejects(result.rejects, files)
    withheld = (
        [audit for audit in result.audits if audit.subject == "release"][-1:] if not result.releases else []
    )
    for audit in withheld:
        click.echo(f"No release for {audit.start} to {audit.end}. {audit.reason}", err=as_json)
    if as_json:
        display.print_json(summary)
        return
    click.echo(display.account_line(summary))
    if result.releases:
        display.print_routines(result.releases[-1])
    click.echo(f"\nReleases: {result.account.published} published, {result.account.withheld} withheld.")
    click.echo(f"Verdict: {verdict_sentence(result.audits)}")
    click.echo(f"Report: {out / 'report.html'}")


def _write_lines(path: Path, records: Iterable[object]) -> None:
    with path.open("wb") as file:
        file.writelines(msgspec.json.encode(record) + b"\n" for record in records)
