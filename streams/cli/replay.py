"""The command that replays a topic."""

from __future__ import annotations

import datetime
from pathlib import Path

import click

from mobtree_stream.dates import ALL_DATES, DateRange, to_number
from streams.cli import display
from streams.cli.analysis import FOLDER, deliver_evaluation, evaluated, sample_option
from streams.cli.options import DATE, Config, with_settings
from streams.cli.service import in_event_loop


@click.command()
@click.option("--out", required=True, type=FOLDER, help="Folder of results.")
@click.option("--topic", type=click.Choice(["checkins", "days"]), default="checkins", show_default=True)
@click.option("--start", type=DATE, help="The first local date.")
@click.option("--end", type=DATE, help="The last local date.")
@click.option("--start-offset", type=click.IntRange(0), default=0, help="The first offset of each partition.")
@click.option(
    "--end-offset", type=click.IntRange(0), default=2**62, help="The last offset of each partition."
)
@click.option("--accept-late", is_flag=True, help="Also take in the events that came late.")
@click.option("--evaluate", "evaluating", is_flag=True, help="Run the paper's protocol, and release nothing.")
@sample_option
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
                    secret = config.services.secret_or_seed(settings.seed)
                    await source.read_checkins(history, settings, secret, accept_late=accept_late)
        if cut := source.cut_by_retention:
            display.say(f"Retention has cut the range: its first {cut:,} messages are deleted.")
        marks = {"private": True, "cut_by_retention": cut}

        if evaluating:
            from mobtree_stream.evaluate import evaluate_days

            found = (
                evaluate_days(days, settings, users) if topic == "days" else evaluated(history, config, users)
            )
            deliver_evaluation(found, out, config, **marks)
            return
        if topic == "days":
            settings = settings.for_days(days.slots, days.max_rank)
            result = pipeline.run_days(days, settings, flushes=source.flushes, track=display.track)
        else:
            result = pipeline.run(history, settings, flushes=source.flushes, track=display.track)
    with (out / "days.jsonl").open("w", encoding="utf-8") as file:
        keyed = topic == "days" or config.services.secret()
        file.writelines(json_lines(result.days) if keyed else json_lines(result.days.renumbered(), str))
    deliver(result, out, f"Replay of {config.services.topic(topic)}", None, config.as_json, **marks)


COMMANDS = [replay]
