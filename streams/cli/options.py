"""Gives a command its settings, from flags, MOBTREE_* variables and mobtree.toml."""

import dataclasses
import difflib
import functools
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import click

from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings, spelled
from streams.services import Services

_FIELDS = {field.name: field for kind in (Settings, Services) for field in dataclasses.fields(kind)}
_DEFAULT_FILE = Path("mobtree.toml")

DATE = click.DateTime(["%Y-%m-%d"])
input_files = click.argument("files", metavar="FILE...", nargs=-1, required=True)


@dataclass(frozen=True)
class Config:
    settings: Settings
    services: Services
    given: frozenset[str]  # the settings that were not left to their defaults
    as_json: bool


def with_settings(*shown: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Pass a `Config` first. Every command takes every setting, and its help shows the groups and names `shown`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def configured(config: Path | None, as_json: bool, **options: Any) -> None:
            flags = {name: value for name in _FIELDS if (value := options.pop(name)) is not None}
            values = _read_file(config) | flags
            settings = Settings(**_own(Settings, values))
            command(
                Config(settings, Services(**_own(Services, values)), frozenset(values), as_json), **options
            )

        for field in reversed(_FIELDS.values()):
            default = "" if field.default is None else f"  [default: {field.default}]"
            click.option(
                f"--{spelled(field.name)}",
                type=_kind(field),
                envvar=f"MOBTREE_{field.name.upper()}",
                help=field.metadata["help"] + default,
                hidden=not {field.metadata["group"], field.name} & set(shown),
            )(configured)
        click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="MOBTREE_CONFIG",
            help=f"File of settings.  [default: {_DEFAULT_FILE}]",
        )(configured)
        return click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")(configured)

    return decorate


def _kind(field: dataclasses.Field[Any]) -> Any:
    if choices := field.metadata["choices"]:
        return click.Choice(choices, case_sensitive=False)
    return {int: click.INT, float: click.FLOAT, str: click.STRING}[(get_args(field.type) or (field.type,))[0]]


def _own(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {field.name: values[field.name] for field in dataclasses.fields(kind) if field.name in values}


def _read_file(path: Path | None) -> dict[str, Any]:
    if path is None and not _DEFAULT_FILE.is_file():
        return {}
    path = path or _DEFAULT_FILE
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig", errors="replace"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: {error}. Write each setting as name = value, with text in quotes."
        ) from None
    values = {}
    for key, value in table.items():
        if (field := _FIELDS.get(key.replace("-", "_"))) is None:
            near = difflib.get_close_matches(key, map(spelled, _FIELDS), 1)
            hint = (
                f"Did you mean {near[0]}?" if near else "Settings stand at the top level, named as the flags."
            )
            raise InputError(f"{path}: {key} is no setting. {hint}")
        try:
            values[field.name] = _kind(field).convert(str(value), None, None)
        except click.BadParameter as error:
            raise InputError(f"{path}: {key}: {error.message}") from None
    return values
