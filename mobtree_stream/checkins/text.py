"""Hands a column of text to compiled loops."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.arrays import starts_of


def text_bytes(text: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The values' UTF-8 end to end, and (n + 1,) where each starts. A null is empty."""
    data = np.frombuffer(text.str.join("").cast(pl.Binary).item(), np.uint8)
    return data, starts_of(text.str.len_bytes().fill_null(0).cast(pl.Int64).to_numpy())
