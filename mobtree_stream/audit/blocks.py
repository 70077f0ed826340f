"""Cutting a matching that is too large to solve whole into blocks of neighbours."""

import numpy as np

from mobtree_stream.audit.solver import Ints
from mobtree_stream.compiled import compiled


@compiled
def cut_blocks(row_cells: Ints, column_cells: Ints, whole: int, by_cell: bool) -> Ints:
    """(blocks + 1, 2): where each block starts among the rows and among the columns, both sorted by cell.

    A problem of up to `whole` squared entries is one block. A larger one has blocks of a quarter that side.
    Cutting `by_cell` keeps neighbours together, but a block may have more of one side than of the other.
    What is left over is cut again without it, in proportion, which always matches some more.
    """
    rows, columns = len(row_cells), len(column_cells)
    blocks = 1 if rows * columns <= whole * whole else 2 * (rows + columns) // whole
    cuts = np.zeros((blocks + 1, 2), np.int64)
    row = column = 0
    for block in range(1, blocks + 1):
        if by_cell and block < blocks:
            while row + column < (rows + columns) * block // blocks:
                if row == rows or column == columns:
                    take_row = row < rows
                elif row_cells[row] == column_cells[column]:
                    take_row = (row + column) % 2 == 0
                else:
                    take_row = row_cells[row] < column_cells[column]
                row, column = row + take_row, column + (not take_row)
        else:
            row, column = rows * block // blocks, columns * block // blocks
        cuts[block, 0], cuts[block, 1] = row, column
    return cuts
