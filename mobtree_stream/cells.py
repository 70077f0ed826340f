"""Coordinates to H3 cells."""

import numpy as np
from numpy.typing import NDArray


def cells_at(lat: NDArray[np.float64], lon: NDArray[np.float64], resolution: int) -> NDArray[np.uint64]:
    from h3ronpy.vector import coordinates_to_cells  # slow to import

    cells = coordinates_to_cells(np.ascontiguousarray(lat), np.ascontiguousarray(lon), resolution)
    return np.array(cells.to_numpy(), np.uint64)
