"""The commands that put files through the embedded pipeline, and the one that makes such files."""

import datetime
import gzip
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any

import click
import msgspec

from streams.cli import display
from streams.cli.inputs import history_of, reading_of
from streams.cli.options import DATE, Config, input_files, with_settings


@click.command()
@input_files
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Folder of results."
)
@with_settings("files", "encoding", "tree", "schedule", "counts", "secret")
def run(config: Config, files: list[str], out: Path) -> None:
    """Find the routines in files, release them, and audit the counts.

    The whole input is one period, unless --period-days is given.
    """
    from mobtree_stream import pipeline
    from streams.cli.results import deliver

    settings = config.settings
    out.mkdir(parents=True, exist_ok=True)
    with history_of(config, files, with_sightings=settings.audit_every_days > 0, name_rejects=False) as (
        history,
        reading,
    ):
        result = pipeline.run(
            history, settings, one_period="period_days" not in config.given, track=display.track
        )
    deliver(result, out, ", ".join(Path(file).name for file in files), reading.names, config.as_json)


@click.command()
@input_files
@click.option("--keep-ids", is_flag=True, help="Show the users' own ids.")
@with_settings("files", "encoding", "secret")
def encode(config: Config, files: list[str], keep_ids: bool) -> None:
    """Print the encoded days of files as JSON Lines.

    Users are shown as the stream shows them if the secret is set, and as serial numbers if it is not.
    """

    from mobtree_stream.days.lines import json_lines
    from mobtree_stream.history import History

    with History(with_sightings=False, with_ids=keep_ids) as history:
        with reading_of(config, files) as reading:
            history.read(reading)
        days = history.encode(config.settings, display.track)
    display.say_rejects(history.rejects, reading.names)
    if keep_ids:
        ids = history.ids
        blocks = json_lines(days, lambda user: msgspec.json.encode(ids[user]).decode())
    else:
        blocks = json_lines(days) if config.services.secret() else json_lines(days.renumbered(), str)
    for lines in blocks:
        click.echo(lines.encode(), nl=False)


@click.command()
@input_files
@with_settings("files", "encoding")
def check(config: Config, files: list[str]) -> None:
    """Read files and say what was made of them: columns, counts, and each kind of reject."""
    with history_of(config, files, with_sightings=False, name_rejects=False) as (history, reading):
        for name, columns in reading.columns.items():
            chosen = ", ".join(f"{field}={column}" for field, column in columns.items())
            click.echo(f"{name}: {chosen}", err=config.as_json)
        try:
            history.encode(config.settings, display.track)
        finally:
            display.say_rejects(history.rejects, reading.names, err=config.as_json)
    summary = history.account.summary()
    if config.as_json:
        display.print_json(summary | {"columns": reading.columns})
    else:
        click.echo(display.account_line(summary))


@click.command()
@click.option("--users", type=click.IntRange(1, 50_000_000), default=1000, show_default=True)
@click.option("--days", type=click.IntRange(1, 3660), default=28, show_default=True)
@click.option(
    "--kind", type=click.Choice(["checkins", "dense"]), default="checkins", help="Sparse, or every slot."
)
@click.option("--start", type=DATE, help="The first date.  [default: a Monday in the past]")
@click.option("--out", required=True, help="A .csv or .jsonl file, or either with .gz; - is standard output.")
@with_settings("seed")
def simulate(
    config: Config, users: int, days: int, kind: str, start: datetime.datetime | None, out: str
) -> None:
    """Write the check-ins of a city with known routines. --seed gives another city."""
    from mobtree_stream import simulate as city

    first = start.date() if start else city.FIRST_MONDAY
    frames = city.simulate(users, days, kind=kind, seed=config.settings.seed, start=first)
    name, events = out.lower().removesuffix(".gz"), 0
    if name.endswith(".parquet"):
        raise click.BadParameter("give a .csv or .jsonl file.", param_hint="--out")
    with _created(out) as file:
        for day, frame in enumerate(display.track(frames, days, "Simulating")):
            as_lines = name.endswith((".jsonl", ".ndjson", ".json"))
            file.write(
                (frame.write_ndjson() if as_lines else frame.write_csv(include_header=day == 0)).encode()
            )
            events += len(frame)
    if config.as_json and out != "-":
        display.print_json({"events": events, "users": users, "days": days, "out": out})
    else:
        display.say(f"Wrote {events:,} check-ins of {users:,} users over {days:,} days to {out}.")


def _created(name: str) -> IO[bytes] | Any:
    if name == "-":
        return nullcontext(sys.stdout.buffer)
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return (
        gzip.GzipFile(name, "wb", compresslevel=1, mtime=0)
        if name.lower().endswith(".gz")
        else Path(name).open("wb")
    )


COMMANDS = [run, encode, check, simulate]
