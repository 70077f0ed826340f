"""The analyst's commands: audits of files, the paper's evaluation, and replays of topics."""

from __future__ import annotations

import datetime
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from mobtree_stream.dates import ALL_DATES, DateRange, to_number
from streams.cli import display
from streams.cli.inputs import history_of, secret_of
from streams.cli.options import DATE, Config, input_files, with_settings
from streams.cli.service import in_event_loop

if TYPE_CHECKING:
    from mobtree_stream.evaluate import Evaluation
    from mobtree_stream.history import History

_FOLDER = click.Path(file_okay=False, path_type=Path)
_sample = click.option(
    "--users", type=click.IntRange(1), help="Evaluate on a seeded sample of so many users."
)


@click.command()
@input_files
@click.option("--start", type=DATE, help="The first of the seven dates.  [default: the busiest]")
@click.option(
    "--counts", type=click.Path(path_type=Path), help="Audit this published table of cell, time and count."
)
@click.option("--advise", is_flag=True, help="List the least damaging rules that pass.")
@with_settings("files", "counts", "encoding")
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
@_sample
@click.option("--sweep", is_flag=True, help="The paper's tables and figure, over depth and L. Needs --out.")
@click.option("--out", type=_FOLDER, help="Folder for evaluate.json, and for the sweep's files.")
@with_settings("files", "encoding", "tree", "secret")
def evaluate(config: Config, files: list[str], users: int | None, sweep: bool, out: Path | None) -> None:
    """Run the paper's protocol on files, with baselines and linkability."""
    from mobtree_stream import evaluate as protocol

    if sweep and out is None:
        raise click.UsageError("--sweep writes several files, so it needs --out DIR.")
    with history_of(config, files, with_sightings=True) as (history, _):
        _deliver_evaluation(_evaluated(history, config, users), out, config)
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


@click.command()
@click.option("--out", required=True, type=_FOLDER, help="Folder of results.")
@click.option("--topic", type=click.Choice(["checkins", "days"]), default="checkins", show_default=True)
@click.option("--start", type=DATE, help="The first local date.")
@click.option("--end", type=DATE, help="The last local date.")
@click.option("--start-offset", type=click.IntRange(0), default=0, help="The first offset of each partition.")
@click.option(
    "--end-offset", type=click.IntRange(0), default=2**62, help="The last offset of each partition."
)
@click.option("--accept-late", is_flag=True, help="Also take in the events that came late.")
@click.option("--evaluate", "evaluating", is_flag=True, help="Run the paper's protocol, and release nothing.")
@_sample
@with_settings("messages", "encoding", "tree", "time", "schedule", "counts", "services", "secret")
@in_event_loop
async def replay(
    config: Config,
    out: Path,
    topic: str,
    start: datetime.datetime | None,
    end: datetime.datetime | None,
    start_offset: int,
    end_offset: int,
    accept_late: bool,
    evaluating: bool,
    users: int | None,
) -> None:
    """Put a range of a topic through the embedded pipeline, under any settings. Nothing live is touched.

    The output is private: beside the live releases, it could be subtracted from them.
    """
    from mobtree_stream import pipeline
    from mobtree_stream.days.lines import json_lines
    from mobtree_stream.history import History
    from streams.cli.results import deliver
    from streams.kafka import connect
    from streams.replay import Replay

    settings = config.settings
    dates = DateRange(
        to_number(start) if start else ALL_DATES.start, to_number(end) if end else ALL_DATES.end
    )
    out.mkdir(parents=True, exist_ok=True)
    with History(with_sightings=evaluating or settings.audit_every_days > 0) as history:
        async with connect(config.services) as kafka:
            source = await Replay.of(kafka, topic, dates, range(start_offset, end_offset + 1))
            with display.progress("Reading", sum(map(len, source.offsets.values()))) as source.progress:
                if topic == "days":
                    days = await source.read_days()
                else:
                    await source.read_checkins(history, settings, secret_of(config), accept_late=accept_late)
        if cut := source.cut_by_retention:
            display.say(f"Retention has cut the range: its first {cut:,} messages are deleted.")
        marks = {"private": True, "cut_by_retention": cut}

        if evaluating:
            from mobtree_stream.evaluate import evaluate_days

            found = (
                evaluate_days(days, settings, users)
                if topic == "days"
                else _evaluated(history, config, users)
            )
            _deliver_evaluation(found, out, config, **marks)
            return
        if topic == "days":
            settings = replace(settings, slot_minutes=1440 // days.slots, max_rank=days.max_rank)
            result = pipeline.run_days(days, settings, flushes=source.flushes, track=display.track)
        else:
            result = pipeline.run(history, settings, flushes=source.flushes, track=display.track)
    with (out / "days.jsonl").open("w", encoding="utf-8") as file:
        keyed = topic == "days" or config.services.secret()
        file.writelines(json_lines(result.days) if keyed else json_lines(result.days.renumbered(), str))
    deliver(result, out, f"Replay of {config.services.topic(topic)}", None, config.as_json, **marks)


def _evaluated(history: History, config: Config, users: int | None) -> Evaluation:
    from mobtree_stream.evaluate import evaluate

    with display.progress("Evaluating", None):
        return evaluate(history.visits(), config.settings, users, sightings=history.sightings())


def _deliver_evaluation(found: Evaluation, out: Path | None, config: Config, **marks: object) -> None:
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


COMMANDS = [audit, evaluate, replay]
