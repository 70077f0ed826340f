"""Opens the files that a command was given."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from streams.cli import display
from streams.cli.options import Config

if TYPE_CHECKING:
    from mobtree_stream.checkins.files import Reading
    from mobtree_stream.history import History


@contextmanager
def reading_of(config: Config, files: Sequence[str]) -> Iterator[Reading]:
    """With a progress bar for as long as the block lasts. The events arrive now."""
    from mobtree_stream.checkins.files import Reading

    size = sum(Path(file).stat().st_size for file in files if Path(file).is_file())
    with display.progress("Reading", size or None) as advance:
        secret = config.services.secret_or_seed(config.settings.seed)
        yield Reading(files, config.settings, secret, time.time_ns() // 1000, advance)


@contextmanager
def history_of(
    config: Config, files: Sequence[str], *, with_sightings: bool, name_rejects: bool = True
) -> Iterator[tuple[History, Reading]]:
    from mobtree_stream.history import History

    with History(with_sightings=with_sightings) as history:
        with reading_of(config, files) as reading:
            history.read(reading)
        if name_rejects:
            display.say_rejects(history.rejects, reading.names)
        yield history, reading
