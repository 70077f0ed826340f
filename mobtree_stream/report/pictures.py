"""The geometry of the report's pictures. The templates turn it into SVG."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from mobtree_stream.audit.result import Gap
from mobtree_stream.audit.verdict import PASS_BELOW

SHADE_FROM = (0, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75)
"""The least share of each shade. The steps are finer near 0, where most shares of check-ins lie."""


def heat_map(rows: Sequence[Sequence[float]]) -> dict[int, str]:
    """An SVG path for each shade, on a grid of unit squares. A share of 0 stays blank.

    >>> heat_map([[0, 0.8, 0.9], [0.01, 0, 0]])
    {6: 'M1 0h2v1h-2z', 0: 'M0 1h1v1h-1z'}
    """
    paths: dict[int, str] = defaultdict(str)
    for y, row in enumerate(rows):
        x = 0
        for shade, run in groupby(bisect_right(SHADE_FROM, share) - 1 if share else None for share in row):
            width = len(list(run))
            if shade is not None:
                paths[shade] += f"M{x} {y}h{width}v1h-{width}z"
            x += width
    return dict(paths)


def grid(rows: int, width: int, columns: int) -> str:
    """An SVG path that parts a heat map's rows, and cuts its width into equal columns."""
    across = "".join(f"M0 {row}H{width}" for row in range(1, rows))
    return across + "".join(f"M{width * column / columns:g} 0V{rows}" for column in range(1, columns))


def dendrogram(paths: Sequence[str]) -> str:
    """An SVG path, 1 wide and with a row of height 1 for each leaf, from the leaves' paths in order.

    >>> dendrogram(["L", "R"])
    'M1 0.5H0.500V1.5H1M0 1H0.500'
    """
    step = 1 / (max(map(len, paths)) + 1)
    tips = {path: ("1", row + 0.5) for row, path in enumerate(paths)}  # where each node's line starts
    strokes = []
    for fork in sorted({p[:depth] for p in paths for depth in range(len(p))}, key=lambda p: (-len(p), p)):
        (left_x, left_y), (right_x, right_y) = tips[fork + "L"], tips[fork + "R"]
        x = f"{(len(fork) + 1) * step:.3f}"
        strokes.append(f"M{left_x} {left_y:g}H{x}V{right_y:g}H{right_x}")
        tips[fork] = x, (left_y + right_y) / 2
    return "".join(strokes) + f"M0 {tips[''][1]:g}H{tips[''][0]}"


class GapAxis(NamedTuple):
    """An axis from 0 to `top`. Gaps below 0 are drawn at 0."""

    top: float

    @classmethod
    def holding(cls, gaps: Sequence[Gap | None]) -> "GapAxis":
        """The shortest axis, in tenths, that holds the gaps and has room past the thresholds."""
        return cls(math.ceil(10 * max([2 * PASS_BELOW, *(gap.high for gap in gaps if gap)])) / 10)

    def along(self, value: float) -> str:
        return f"{100 * max(value, 0) / self.top:.1f}%"

    def up(self, value: float) -> str:
        return self.along(self.top - max(value, 0))
