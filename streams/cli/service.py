"""The commands that work with Kafka and Redis."""

from __future__ import annotations

import os
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from mobtree_stream.errors import MobtreeError
from streams import logs
from streams.cli import display
from streams.cli.inputs import reading_of
from streams.cli.options import Config, input_files, with_settings

if TYPE_CHECKING:
    from streams.operations import Namespace
    from streams.worker import Worker

_ROLES = ("intake", "encode", "tree", "monitor")
_WORKER_GROUPS = (
    "messages",
    "encoding",
    "tree",
    "time",
    "schedule",
    "counts",
    "services",
    "secret",
    "worker",
)


def in_event_loop(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    @wraps(command)
    def run(config: Config, **options: Any) -> None:
        import asyncio

        logs.set_up(config.services.log_format)
        asyncio.run(command(config, **options))

    return run


@click.command()
@click.option("--role", "roles", multiple=True, metavar="ROLE", help=f"Only these of {', '.join(_ROLES)}.")
@with_settings(*_WORKER_GROUPS, "ops")
@in_event_loop
async def worker(config: Config, roles: list[str]) -> None:
    """Run the agents, and create the topics that are missing."""
    chosen = [role.strip() for given in roles for role in given.split(",")] or list(_ROLES)
    if unknown := set(chosen) - set(_ROLES):
        raise click.BadParameter(f"{min(unknown)!r} is not one of {', '.join(_ROLES)}.", param_hint="--role")
    _use_one_thread()
    from streams.ops.tasks import ops_tasks
    from streams.worker import run_worker

    await run_worker(
        config.settings, config.services, list(dict.fromkeys(chosen)), ops_tasks(config.services)
    )


@click.command()
@input_files
@click.option("--rate", type=click.FloatRange(0, min_open=True), help="Events a second.  [default: no limit]")
@with_settings("files", "messages", "services", "timezone", "naive_times")
@in_event_loop
async def publish(config: Config, files: list[str], rate: float | None) -> None:
    """Send files to the input topic in time order, so that nothing in them is late."""
    import asyncio

    from streams import publish as publishing
    from streams.kafka import connect

    async with connect(config.services, compression="zstd") as kafka:
        with reading_of(config, files) as reading:
            table = await asyncio.to_thread(publishing.in_time_order, reading)
        display.say_rejects(reading.rejects, reading.names)
        with display.progress("Sending", len(table)) as advance:
            await publishing.publish(kafka, table, config.settings, rate, advance)
    topic, unreadable = config.services.topic("checkins"), reading.received - len(table)
    if config.as_json:
        display.print_json({"topic": topic, "sent": len(table), "unreadable": unreadable})
    else:
        left = f" {unreadable:,} lines could not be read and were not sent." if unreadable else ""
        click.echo(f"Sent {len(table):,} events to {topic}.{left}")


@click.command()
@click.option("--force", is_flag=True, help="Also close dates that are not over by the clock.")
@with_settings("services", "outage_seconds")
@in_event_loop
async def flush(config: Config, force: bool) -> None:
    """Declare the input finished: close the open dates and the period, and wait for their audits."""
    from streams import operations

    async with _namespace(config, wait=True) as namespace:
        with display.progress("Flushing", None):
            now, acted = await operations.flush(namespace, force=force)
    status = now.to_json()
    if config.as_json:
        display.print_json(status)
    else:
        click.echo(f"Closed all dates up to {status['flushed']}." if acted else "Nothing was left to close.")
        click.echo(display.account_line(status))


@click.command()
@click.argument("topic", type=click.Choice(["days", "releases", "audits", "alerts", "rejects"]))
@click.option("--follow", is_flag=True, help="Go on as more arrives.")
@with_settings("services")
@in_event_loop
async def tail(config: Config, topic: str, follow: bool) -> None:
    """Print a topic as JSON Lines, without repeats."""
    from streams.kafka import connect
    from streams.tail import tail as lines_of

    async with connect(config.services) as kafka:
        async for lines in lines_of(kafka, topic, follow=follow):
            click.echo(lines.encode(), nl=False)


@click.command()
@with_settings("services")
@in_event_loop
async def status(config: Config) -> None:
    """Show lag, counts, open dates, the last release and audits, and the alerts that are firing."""
    from streams.ops.feed import Feed
    from streams.ops.incidents import recent_gaps

    async with _namespace(config) as namespace:
        now, alerts = await namespace.look(), await Feed(namespace.kafka, "alerts").read()
    shown = now.to_json(recent_gaps(alerts, time.time()))
    if config.as_json:
        display.print_json(shown)
        return
    open_dates = shown["open_dates"]
    span = f"{len(open_dates)}, {open_dates[0]} to {open_dates[-1]}" if open_dates else "none"
    slowest = min(shown["partitions"], key=lambda partition: partition["over"] or "")["partition"]
    click.echo(display.account_line(shown))
    click.echo(
        f"Rejects: {', '.join(f'{count:,} {reason}' for reason, count in shown['rejects'].items()) or 'none'}"
    )
    click.echo(f"Lag in messages: {', '.join(f'{role} {lag:,}' for role, lag in shown['lag'].items())}")
    click.echo(
        f"Closed up to: {shown['closed'] or 'nothing yet'}; the next date waits for partition {slowest}"
    )
    click.echo(f"Open dates: {span}")
    releases = shown["releases"]
    click.echo(
        f"Releases: {releases['published']} published, {releases['withheld']} withheld; last {shown['last_release']}"
    )
    for audit in now.monitor.last_audits.values():
        display.print_audit(audit)
    for alert in shown["alerts"]:
        click.echo(f"FIRING {alert['id']}: {alert['message']}")


@click.command()
@click.argument("user")
@with_settings("services", "secret", "outage_seconds")
@in_event_loop
async def forget(config: Config, user: str) -> None:
    """Erase all that has arrived of one user, and say what remains in Kafka."""
    from mobtree_stream.dates import to_date
    from streams import operations

    secret = config.services.required_secret()
    async with _namespace(config) as namespace:
        erasure = await operations.record_erasure(namespace, secret, user)
        display.say("The erasure is recorded. Waiting for the workers to carry it out.")
        await operations.await_erasures(namespace)
        remains = await operations.remains(namespace.kafka)
    through = to_date(erasure.through)
    if config.as_json:
        display.print_json({"through": through, "remains_until": remains})
        return
    click.echo(
        f"The user is out of Redis, and events up to {through} are left out of all audits, replays and rebuilds."
    )
    click.echo("Kafka cannot delete single messages, so these topics may hold the user's data until:")
    for topic, until in remains.items():
        click.echo(f"  {topic}: {until or 'its retention is set; it has none'}")
    click.echo(
        "The ledger keeps the user's hash, to honour the erasure. Published releases stay as they are."
    )
    click.echo(
        "Redis's files and backups hold the old state until they are rewritten (BGREWRITEAOF, BGSAVE)."
    )


@click.command()
@with_settings(*_WORKER_GROUPS)
@in_event_loop
async def rebuild(config: Config) -> None:
    """Restore Redis's lost state from the topics, as far as retention allows. Stop all workers first."""
    _use_one_thread()
    from streams import operations
    from streams.worker import run_worker

    caught_up = False
    async with _namespace(config) as namespace:
        namespace.founding.require(config.settings, config.services, config.services.required_secret())
        await operations.prepare_rebuild(namespace)
        if deleted := sum(span.start for span in await namespace.kafka.offsets("checkins")):
            display.say(
                f"Retention has deleted the first {deleted:,} messages, so ranks start from what is left."
            )

        async def until_caught_up(_worker: Worker) -> None:
            nonlocal caught_up
            await namespace.catch_up()
            caught_up = True

        await run_worker(config.settings, config.services, _ROLES, [until_caught_up])
        if not caught_up:
            raise MobtreeError("The rebuild was interrupted. `mobtree worker` finishes it.")
        status = (await namespace.look()).to_json()
    if config.as_json:
        display.print_json(status)
    else:
        click.echo(f"Rebuilt: {display.account_line(status)} Start the workers again.")


def _use_one_thread() -> None:
    """A worker scales by processes, as its batches are too small for thread pools. Call it before imports."""
    for name in ("POLARS_MAX_THREADS", "RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")


@asynccontextmanager
async def _namespace(config: Config, *, wait: bool = False) -> AsyncIterator[Namespace]:
    from streams.kafka import connect
    from streams.operations import Namespace

    async with connect(config.services) as kafka:
        yield await Namespace.open(kafka, wait=wait)


COMMANDS = [worker, publish, flush, tail, status, forget, rebuild]
