"""Unchecked events in columns: what files and messages are read into."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.arrays import starts_of

FIELDS = ("user", "time", "place", "lat", "lon", "tz")

UNUSABLE = "\ufffd"
"""Stands for a value of the wrong type. Decoders put the same character for a byte that is not UTF-8."""


@dataclass(frozen=True)
class Events:
    """n events as they were sent."""

    # (n, FIELDS). All is text, except that lat and lon may be floats, and time an epoch as a float.
    table: pl.DataFrame
    position: NDArray[np.int64]  # (n,) rising
    fault: NDArray[np.uint8]  # (n,) the Reason why this could not be read as an event, or 0

    def __len__(self) -> int:
        return len(self.position)


def text_bytes(text: pl.Series) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The values' UTF-8 end to end, and (n + 1,) where each starts. A null is empty."""
    data = np.frombuffer(text.str.join("").cast(pl.Binary).item(), np.uint8)
    return data, starts_of(text.str.len_bytes().fill_null(0).to_numpy())
