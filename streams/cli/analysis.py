"""The analyst's commands: audits of files, and the paper's evaluation."""

from __future__ import annotations

import datetime
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from streams.cli import display
from streams.cli.inputs import history_of
from streams.cli.options import DATE, Config, input_files, with_settings

if TYPE_CHECKING:
    from mobtree_stream.evaluate import Evaluation
    from mobtree_stream.history import History

FOLDER = click.Path(file_okay=False, path_type=Path)
sample_option = click.option(
    "--users", type=click.IntRange(1), help="Evaluate on a seeded sample of so many users."
)


@click.command()
@input_files
@click.option("--start", type=DATE, help="The first of the seven dates.  [default: the busiest]")
@click.option(
    "--counts", type=click.Path(path_type=Path), help="Audit this published table of cell, time and count."
)
@click.option("--advise", is_flag=True, help="List the least damaging rules that pass.")
@with_settings("files", "counts", "encoding", "seed")
def audit(
    config: Config, files: list[str], start: datetime.datetime | None, counts: Path | None, advise: bool
) -> None:
    """Say whether head counts per map cell and slot would give people away.

    Exits with 0 if no leak was found, 3 for a leak, and 4 if it could not tell.
    """
    from mobtree_stream.audit.table_file import open_table
    from mobtree_stream.pipeline import audit_week

    table = open_table(counts, config.settings) if counts else None
    with history_of(config, files, with_sightings=True) as (history, _), display.progress("Auditing", None):
        found = audit_week(history, config.settings, start, table=table, with_advice=advise)
    if config.as_json:
        display.print_json(found)
    else:
        display.print_audit(found)
        display.print_findings(found)
    if advise and not found.advice:
        display.say("No rules were found that pass and still say something. A pass needs more users.")
    sys.exit({"no_leak_found": 0, "leak": 3}.get(found.verdict, 4))


@click.command()
@input_files
@sample_option
@click.option("--sweep", is_flag=True, help="The paper's tables and figure, over depth and L. Needs --out.")
@click.option("--out", type=FOLDER, help="Folder for evaluate.json, and for the sweep's files.")
@with_settings("files", "encoding", "tree", "secret")
def evaluate(config: Config, files: list[str], users: int | None, sweep: bool, out: Path | None) -> None:
    """Run the paper's protocol on files, with baselines and linkability."""
    from mobtree_stream import evaluate as protocol

    if sweep and out is None:
        raise click.UsageError("--sweep writes several files, so it needs --out DIR.")
    with history_of(config, files, with_sightings=True) as (history, _):
        deliver_evaluation(evaluated(history, config, users), out, config)
        if sweep and out:
            with display.progress("Sweeping", 1) as advance:
                paths = protocol.sweep(
                    history.visits(),
                    config.settings,
                    out,
                    users,
                    lambda done, total: advance(bool(done) / total),
                )
            display.say(f"Wrote {', '.join(map(str, paths))}")


def evaluated(history: History, config: Config, users: int | None) -> Evaluation:
    from mobtree_stream.evaluate import evaluate

    with display.progress("Evaluating", None):
        return evaluate(history.visits(), config.settings, users, sightings=history.sightings())


def deliver_evaluation(found: Evaluation, out: Path | None, config: Config, **marks: object) -> None:
    shown = msgspec.to_builtins(found) | marks
    if out:
        out.mkdir(parents=True, exist_ok=True)
        (out / "evaluate.json").write_bytes(msgspec.json.format(msgspec.json.encode(shown)) + b"\n")
    if config.as_json:
        display.print_json(shown)
        return
    click.echo(f"{found.users:,} users, {found.train_days:,} training days, {found.test_days:,} test days.\n")
    metrics = ("leaves", "k_min", "k_median", "l2_day", "l2_slot", "kl", "rho")
    rows = [
        (name, *(display.rounded(model[metric]) for metric in metrics))
        for name, model in shown["models"].items()
    ]
    display.print_table(["model", *(f">{metric}" for metric in metrics)], rows)
    linked = ", ".join(
        f"{name} {rate:.2%}" for name, rate in shown["linkability"].items() if rate is not None
    )
    click.echo(f"\nUsers matched to their own past: {linked}.")


COMMANDS = [audit, evaluate]
