"""Unchecked events in columns: what files and messages are read into."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mobtree_stream.checkins.times import Times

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
    times: Times | None = None  # if the reader has had to parse them already

    def __len__(self) -> int:
        return len(self.position)
