"""Joining a day's tracks to those of the days before, by the cells that they visit."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from mobtree_stream.audit.blocks import cut_blocks
from mobtree_stream.audit.linking import ABSENT, Floats, Tracks
from mobtree_stream.audit.solver import Ints, transport
from mobtree_stream.compiled import compiled

_WHOLE_UP_TO = 1200


def join(pasts: Sequence[Tracks], day: Tracks, cells: int) -> Ints:
    """For each track so far, the track of `day` that continues it, at the least total information gain.

    `pasts` are stretches of the same tracks, latest last, and a pair costs the least over them. Many tracks
    are joined in blocks of nearby night cells.
    """
    tracks = len(day)
    row_cells, column_cells = _first_cells(pasts[-1][:, -day.shape[1] :].copy()), _first_cells(day)
    rows, columns = np.argsort(row_cells, kind="stable"), np.argsort(column_cells, kind="stable")
    chosen, taken, ones = np.full(tracks, -1), np.zeros(tracks, bool), np.ones(tracks, np.int64)
    by_cell = True
    while len(rows):
        cuts = cut_blocks(row_cells[rows], column_cells[columns], _WHOLE_UP_TO, by_cell)
        by_cell = False
        for (top, left), (bottom, right) in pairwise(cuts.tolist()):
            olds, news = rows[top:bottom], columns[left:right]
            cost = np.minimum.reduce([information_gain(past[olds], day[news], cells) for past in pasts])
            moves = transport(ones[: len(olds)], ones[: len(news)], cost)
            chosen[olds[moves[:, 0]]] = news[moves[:, 1]]
            taken[news[moves[:, 1]]] = True
        rows, columns = rows[chosen[rows] < 0], columns[~taken[columns]]
    return chosen


@compiled
def _first_cells(day: Tracks) -> Ints:
    first = np.zeros(len(day), np.int64)
    for track in range(len(day)):
        for cell in day[track]:
            first[track] = cell
            if cell != ABSENT:
                break
    return first


@compiled
def information_gain(olds: Tracks, news: Tracks, cells: int) -> Floats:
    """(olds, news): the entropy of the mean of two tracks' shares of cells, less their mean entropy, in nats.

    Tracks with no cell in common gain log 2, so only the shared cells need to be visited.
    """
    gain = np.empty((len(olds), len(news)))
    tally = np.zeros(cells, np.int64)
    # The visits of the new tracks, as one chain for each cell. Entry 0 ends a chain.
    chain, link, visitor = (
        np.zeros(cells, np.int64),
        np.zeros(news.size + 1, np.int64),
        np.zeros(news.size + 1, np.int64),
    )
    share, own_term = np.zeros(news.size + 1), np.zeros(news.size + 1)
    entries = 0
    for new in range(len(news)):
        seen = _tally(news[new], tally)
        for cell in news[new]:
            if cell != ABSENT and tally[cell]:
                entries += 1
                link[entries], chain[cell], visitor[entries] = chain[cell], entries, new
                share[entries], tally[cell] = tally[cell] / seen, 0
                own_term[entries] = share[entries] * np.log(share[entries])
    for old in range(len(olds)):
        for new in range(len(news)):
            gain[old, new] = np.log(2.0)
        seen = _tally(olds[old], tally)
        for cell in olds[old]:
            if cell != ABSENT and tally[cell]:
                part, tally[cell], entry = tally[cell] / seen, 0, chain[cell]
                term = part * np.log(part)
                while entry:
                    both = part + share[entry]
                    gain[old, visitor[entry]] -= (both * np.log(both) - term - own_term[entry]) / 2
                    entry = link[entry]
    return gain


@compiled
def _tally(track: Tracks, tally: Ints) -> int:
    seen = 0
    for cell in track:
        if cell != ABSENT:
            tally[cell] += 1
            seen += 1
    return seen
