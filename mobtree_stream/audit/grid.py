"""The map cells and slots over which heads are counted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

EARTH_KM = 6371.0088


@dataclass(frozen=True)
class Grid:
    """Cells are numbered in H3's order, which keeps neighbours near each other.

    A *point* is one cell in one slot, numbered `slot * cells + cell`, with slots running on through the dates.
    """

    ids: NDArray[np.uint64]  # (cells,) H3 indexes, rising
    xyz: NDArray[np.float64]  # (cells, 3) km from the Earth's centre, so that the date line is no edge
    day_slots: int
    dates: int

    @property
    def cells(self) -> int:
        return len(self.ids)

    @property
    def slots(self) -> int:
        return self.day_slots * self.dates

    @property
    def dawn(self) -> int:
        """The slots of a day that start before 06:00."""
        return -(-self.day_slots // 4)


def grid_of(ids: NDArray[np.uint64], day_slots: int, dates: int) -> Grid:
    """The grid of the distinct cells among `ids`."""
    from h3ronpy.vector import cells_to_coordinates  # slow to import

    ids = np.unique(ids)
    centres = cells_to_coordinates(ids)
    return Grid(ids, to_xyz(centres["lat"].to_numpy(), centres["lng"].to_numpy()), day_slots, dates)


def to_xyz(lat: NDArray[np.float64], lon: NDArray[np.float64]) -> NDArray[np.float64]:
    lat, lon = np.radians(lat), np.radians(lon)
    xyz = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    xyz *= EARTH_KM
    return xyz


def km_between(a: NDArray[np.float64], b: NDArray[np.float64]) -> NDArray[np.float64]:
    """Great-circle distances between rows of xyz.

    >>> km_between(to_xyz([0], [179.99]), to_xyz([0], [-179.99])).round(1).tolist()
    [2.2]
    """
    half_chord = np.linalg.norm(a - b, axis=-1) / (2 * EARTH_KM)
    distances: NDArray[np.float64] = 2 * EARTH_KM * np.arcsin(np.minimum(half_chord, 1))
    return distances
