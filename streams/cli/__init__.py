"""The `mobtree` command. Each subcommand imports what it needs when it runs, so that start-up is quick."""

import logging
import os
import sys
import traceback

import click

from mobtree_stream.errors import InputError, MobtreeError
from streams.cli import analysis, files, service


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="mobtree")
def mobtree() -> None:
    """A population's daily routines from check-ins, with a monitor that attacks its own aggregates.

    Each setting is a flag, a MOBTREE_* variable and a key of mobtree.toml, in that order of precedence.

    Exit codes: 0 done, 1 failed, 2 bad usage or unusable input, 3 `audit` found a leak, 4 it could not tell.
    """


for _module in (files, analysis, service):
    for _command in _module.COMMANDS:
        mobtree.add_command(_command)


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("streams").setLevel(logging.INFO)
    for noisy in (
        "aiokafka",
        "asyncio",
        "faust",
        "mode",
    ):  # their failures reach us as errors, which we explain
        logging.getLogger(noisy).setLevel(
            logging.INFO if os.environ.get("MOBTREE_DEBUG") else logging.CRITICAL
        )
    try:
        mobtree()
    except MobtreeError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        click.echo(
            f"Error: {error.filename or 'output'}: {error.strerror}. Check the path and the disk.", err=True
        )
        sys.exit(1)
    except Exception as error:
        if os.environ.get("MOBTREE_DEBUG"):
            raise
        traceback.print_tb(error.__traceback__)
        click.echo(
            f"Error: {type(error).__name__}, which is a bug. Its message might quote an event, so it is shown "
            "only with MOBTREE_DEBUG=1.",
            err=True,
        )
        sys.exit(1)
