"""The two fixed-width records that checked events become."""

import numpy as np
from numpy.typing import NDArray

VISIT = np.dtype(
    [
        ("user", "<u8"),  # keyed hash
        ("place", "<u8"),  # hash keyed per user
        ("instant", "<i8"),  # microseconds since the epoch
        ("position", "<i8"),  # in its source; see INDEX_BITS
        ("date", "<i4"),  # local, in days since 1970-01-01
        ("slot", "<u2"),
        ("source", "<u2"),  # input partition, or the number of the file
    ]
)
Visits = NDArray[np.void]
"""(n,) of dtype VISIT."""

SIGHTING = np.dtype(
    [("user", "<u8"), ("instant", "<i8"), ("lat", "<f8"), ("lon", "<f8"), ("date", "<i4"), ("slot", "<u2")]
)
Sightings = NDArray[np.void]
"""(n,) of dtype SIGHTING: visits with coordinates in degrees, for audits. Only an encrypted spill stores them."""

INDEX_BITS = 20
"""A position is `record << INDEX_BITS | index`: a line or an offset, and the event's index within it."""


def split_position(position: int) -> tuple[int, int]:
    return divmod(position, 1 << INDEX_BITS)
