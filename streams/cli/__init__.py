"""The `mobtree` command. Each subcommand imports what it needs when it runs, so that start-up is quick."""

import gc
import logging
import sys
from typing import NoReturn

import click

from mobtree_stream.errors import InputError, MobtreeError
from streams import logs
from streams.cli import analysis, files, replay, service


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="mobtree")
def mobtree() -> None:
    """A population's daily routines from check-ins, with a monitor that attacks its own aggregates.

    Each setting is a flag, a MOBTREE_* variable and a key of mobtree.toml, in that order of precedence.

    Exit codes: 0 done, 1 failed, 2 bad usage or unusable input, 3 `audit` found a leak, 4 it could not tell.
    """


for _module in (files, analysis, replay, service):
    for _command in _module.COMMANDS:
        mobtree.add_command(_command)


def main() -> None:
    logs.set_up()
    try:
        mobtree()
    except MobtreeError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        _fail(f"{error.filename or 'output'}: {error.strerror}. Check the path and the disk.", 1)
    except Exception as error:
        hidden = " Its message might quote an event, so it is shown only with MOBTREE_DEBUG=1."
        _fail(f"{type(error).__name__}, which is a bug.{'' if logs.debugging() else hidden}", 1, error)
    finally:
        gc.freeze()  # or Python's last collections would take a third of a small command's time


def _fail(message: str, code: int, bug: Exception | None = None) -> NoReturn:
    if logs.is_json():
        logging.getLogger(__name__).error(message, exc_info=bug)
    else:
        if bug:
            click.echo(logs.trace_of(bug), err=True)
        click.echo(f"Error: {message}", err=True)
    sys.exit(code)
