"""Opens a file of published counts: CSV with any usual separator, plain or gzipped, or Parquet."""

import gzip
import io
import re
from pathlib import Path

import polars as pl

from mobtree_stream.checkins.files import blaming
from mobtree_stream.checkins.spelling import TimeSpelling, respell_numbers
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings

_HEADER = re.compile(r"(?im)^(?=.*\bcell\b)(?=.*\btime\b)(?=.*\bcount\b).*?([,;\t|]).*$")
_LIKE_THOUSANDS = r"^[1-9]\d{0,2}([.,]\d{3})+$"


def open_table(path: Path, settings: Settings) -> pl.DataFrame:
    with blaming(str(path)):
        data = path.read_bytes()
        if data.startswith(b"PAR1"):
            return pl.read_parquet(data)
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", "replace").read()
        if not (header := _HEADER.search(text, 0, 65536)):
            raise InputError("no header names cell, time and count. Name the columns so, and save as UTF-8.")
        table = pl.read_csv(text[header.start() :].encode(), separator=header[1], infer_schema=False)
        table = table.rename(lambda name: name.strip().lower()).select(pl.all().str.strip_chars())
        table = table.with_row_index("line of file", text.count("\n", 0, header.start()) + 2)
        table = table.filter(pl.any_horizontal(pl.exclude("line of file") != ""))
        if {"time", "count"} <= set(table.columns):
            _refuse_thousands(table)
            time = TimeSpelling(settings.date_order).respell(table["time"], table["line of file"])
            table = table.with_columns(time=time, count=respell_numbers(table["count"]))
        return table.drop("line of file")


def _refuse_thousands(table: pl.DataFrame) -> None:
    """Noise leaves fractions, so 1,250 may be one head or many, unless another count shows which."""
    marked = table.filter(pl.col("count").str.contains("[.,]"))
    if len(marked) and marked["count"].str.contains(_LIKE_THOUSANDS).all():
        line, count = marked.select("line of file", "count").row(0)
        raise InputError(
            f"line {line}: the count {count} may have thousands or decimals. "
            "Write the counts as whole numbers, without separators."
        )
