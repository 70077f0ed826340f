"""Opens files of check-ins: CSV and its kin, JSON Lines or Parquet; plain or gzipped; `-` is standard input."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from mobtree_stream.arrays import join_records, keep_freed_memory
from mobtree_stream.checkins.check import Checked, check
from mobtree_stream.checkins.columns import choose_columns, parse_mapping
from mobtree_stream.checkins.delimited import read_delimited
from mobtree_stream.checkins.events import Events
from mobtree_stream.checkins.json_files import is_json, read_json
from mobtree_stream.checkins.limits import MAX_MESSAGE_BYTES
from mobtree_stream.checkins.pseudonyms import Pseudonyms
from mobtree_stream.checkins.rejects import REJECTED, Rejected
from mobtree_stream.checkins.tables import TableReader
from mobtree_stream.errors import InputError
from mobtree_stream.parallel import map_ahead
from mobtree_stream.settings import Settings

Source = str | Path | pl.DataFrame

_BLOCK_CHARACTERS = 2**23
_BLOCK_ROWS = 250_000
_Read = tuple[dict[str, str], Iterator[Events]]  # the columns chosen, and the events


@dataclass
class Reading:
    """Reads and checks sources block by block, and keeps account of them."""

    sources: Sequence[Source]
    settings: Settings
    secret: bytes
    arrival_us: int
    progress: Callable[[int], None] = lambda _bytes: None
    received: int = 0
    columns: dict[str, dict[str, str]] = field(default_factory=dict)  # by source
    _rejects: list[Rejected] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return ["data frame" if isinstance(source, pl.DataFrame) else str(source) for source in self.sources]

    @property
    def rejects(self) -> Rejected:
        return join_records([np.empty(0, REJECTED), *self._rejects])

    def __iter__(self) -> Iterator[tuple[Events, Checked]]:
        pseudonyms = Pseudonyms(self.secret)
        keep_freed_memory()

        def with_check(events: Events, source: int) -> tuple[Events, Checked]:
            return events, check(events, source, self.arrival_us, self.settings, pseudonyms)

        for number, (source, name) in enumerate(zip(self.sources, self.names, strict=True)):
            with blaming(name), ExitStack() as stack:
                self.columns[name], blocks = self._open(source, stack)
                for events, checked in map_ahead(partial(with_check, source=number), blocks):
                    self.received += len(events)
                    self._rejects.append(checked.rejects)
                    yield events, checked

    def _open(self, source: Source, stack: ExitStack) -> _Read:
        if isinstance(source, pl.DataFrame):
            return _read_frame(source.lazy(), self.settings)
        raw = sys.stdin.buffer if str(source) == "-" else stack.enter_context(Path(source).open("rb"))  # noqa: SIM115
        magic = raw.peek(4)[:4]  # type: ignore[union-attr]
        if magic == b"PAR1":
            parquet = (
                pl.scan_parquet(Path(source), glob=False) if raw.seekable() else pl.scan_parquet(raw.read())
            )
            return _read_frame(parquet, self.settings)
        if magic == b"PK\x03\x04":
            raise InputError("this is a zip archive or a workbook. Unpack it, or save it as CSV.")
        data: IO[bytes] = gzip.GzipFile(fileobj=raw) if magic[:2] == b"\x1f\x8b" else raw  # type: ignore[assignment]
        blocks = self._blocks(io.TextIOWrapper(data, encoding="utf-8-sig", errors="replace"), raw)
        first = next(blocks, "")
        if not first.strip():
            raise InputError("the file is empty.")
        if "\0" in first[:200]:
            raise InputError("this is not UTF-8 text; it may be UTF-16 or binary. Save it as CSV in UTF-8.")
        read = read_json if is_json(first[:65536]) else read_delimited
        return read(chain([first], blocks), self.settings)

    def _blocks(self, text: IO[str], raw: IO[bytes]) -> Iterator[str]:
        """Blocks of whole lines, each with its line end."""
        done = 0
        while block := text.read(_BLOCK_CHARACTERS):
            rest = text.readline(MAX_MESSAGE_BYTES + 1)
            block += rest
            while rest and not rest.endswith("\n"):  # the remainder of a line that is over the limit anyway
                rest = text.readline(MAX_MESSAGE_BYTES)
            yield block if block.endswith("\n") else block + "\n"
            if raw.seekable():
                self.progress(raw.tell() - done)
                done = raw.tell()


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, pl.exceptions.ComputeError) as error:
        raise InputError(f"{name}: the file is damaged or cut short. Copy or export it again.") from error
    except pl.exceptions.PanicException:
        raise InputError(
            "Polars cannot read a column, as happens for times whose zone is an offset such as +05:30. "
            "Save the times as text, or with a named zone."
        ) from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror or error}. Check the path and its permissions.") from None


def _read_frame(frame: pl.LazyFrame, settings: Settings) -> _Read:
    names = frame.collect_schema().names()
    chosen = choose_columns(names, frame.head(20).collect().rows(), parse_mapping(settings.columns))
    reader = TableReader(names, chosen, settings.date_order)

    def events() -> Iterator[Events]:
        done = 0
        while len(rows := frame.slice(done, _BLOCK_ROWS).collect()):
            yield reader.respelled(reader.read(rows, np.arange(done + 1, done + 1 + len(rows))))
            done += len(rows)

    return reader.columns, events()
