"""Our reading of the paper's self-organizing tree: complete, binary and of fixed depth.

A day descends to the nearer child. Every node then moves toward it by `rate * 2^(s - D)`, where s is the
depth of the node's deepest common ancestor with the winning leaf. Nodes are numbered as in a heap.
"""

from dataclasses import replace
from functools import cache

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.compiled import compiled
from mobtree_stream.days.days import Days
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings
from mobtree_stream.tree.base import Tree
from mobtree_stream.tree.frozen import FrozenTree
from mobtree_stream.tree.routing import sparse

FIRST_RATE = 0.5
LAST_RATE = 0.05  # lower rates leave more leaves unused
HALVING_DAYS = 5000  # days after which the rate is half of the first
DATE_SHARE = 0.3  # how far one date may move a settled leaf toward its days
_JITTER = 1e-3  # sets siblings apart at the start
_MOST_NODES = 2**11  # at the greatest depth that the settings allow


class _State(msgspec.Struct):
    first_id: int
    days: int  # learned so far
    dates: int
    weights: NDArray[np.float64]  # (width, nodes): a day's entry updates one contiguous row


class FixedTree(Tree):
    """The paper's tree. It holds prototypes alone, and no day."""

    def __init__(self, settings: Settings | None = None, first_id: int = 0) -> None:
        super().__init__(replace(settings or Settings(), tree="fixed"))
        self._reset(first_id)

    def freeze(self) -> FrozenTree:
        nodes = self._state.weights.shape[1] if self._state.days else 1
        children = np.full((nodes, 2), -1, np.int32)
        children[: nodes // 2] = np.arange(1, nodes).reshape(-1, 2)
        weights = np.array(self._state.weights.T[:nodes], np.float32, order="C")
        return FrozenTree(self._state.first_id + np.arange(nodes), children, weights)

    def _forget(self, users: NDArray[np.uint64]) -> None:
        """There is no day or pseudonym to remove."""

    def _learn(self, days: Days) -> None:
        state, depth = self._state, self.settings.depth
        rates = np.maximum(FIRST_RATE / (1 + (state.days + np.arange(len(days))) / HALVING_DAYS), LAST_RATE)
        # Without this limit one large date would replace all before it, and a Sunday would erase the weekdays.
        mean_pull = (depth / 2 + 1) / 2**depth  # of a day on a leaf
        settled = DATE_SHARE * min(2 ** (depth - 5), 1)  # a few broad leaves gain less than noise would cost
        most = max(3 / (state.dates + 1), settled) / (mean_pull * len(days))
        _learn_days(*sparse(days), np.minimum(rates, most), _pulls(depth), state.weights)
        state.days += len(days)
        state.dates += 1

    def _start_from(self, days: Days) -> None:
        self._reset(0)
        self.partial_fit(days)

    def _reset(self, first_id: int) -> None:
        width = self.settings.slots * (self.settings.max_rank + 1)
        self._state = _State(first_id, 0, 0, np.zeros((width, 1)))
        self._resize(self.settings)

    def _resize(self, settings: Settings) -> None:
        """Cut off levels, or add levels that start from their parents."""
        self.settings = settings
        nodes = 2 ** (settings.depth + 1) - 1
        weights = self._state.weights[:, :nodes]
        random = np.random.default_rng(settings.seed)
        while weights.shape[1] < nodes:
            level = np.repeat(weights[:, weights.shape[1] // 2 :], 2, axis=1)
            weights = np.hstack([weights, level + _JITTER * random.random(level.shape)])
        self._state.weights = np.array(weights, order="C")

    def _unused_id(self) -> int:
        return self._state.first_id + _MOST_NODES

    def _pack_state(self) -> bytes:
        return pack(self._state)

    def _unpack_state(self, state: bytes) -> None:
        self._state = unpack(state, _State)
        self._state.weights = self._state.weights.copy()


@cache
def _pulls(depth: int) -> NDArray[np.float64]:
    """(leaves, nodes) the share of the rate by which each node moves when a leaf wins: 2^(s - D)."""
    number = np.arange(1, 2 ** (depth + 1))  # in binary, a 1 and then the turns from the root
    level = np.frexp(number)[1] - 1
    leaf = number[2**depth - 1 :, None]
    levels_apart = np.frexp((leaf >> (depth - level)) ^ number)[1]
    return np.asarray(np.ldexp(1.0, level - levels_apart - depth))


@compiled
def _learn_days(
    starts: NDArray[np.uint64],
    column: NDArray[np.uint16],
    share: NDArray[np.float64],
    rates: NDArray[np.float64],
    pulls: NDArray[np.float64],
    weights: NDArray[np.float64],
) -> None:
    """Apply the rule day by day. A node is `scale * weights` meanwhile, so a move touches few columns."""
    width, nodes = weights.shape
    scale, norm, dot, step = np.empty(nodes), np.empty(nodes), np.empty(nodes), np.empty(nodes)
    # Scales shrink with every day; folding them in after each block keeps them far from underflow.
    for block in range(0, len(rates), 256):
        for node in range(nodes):
            scale[node], norm[node] = 1.0, 0.0
        for at in range(width):
            for node in range(nodes):
                norm[node] += weights[at, node] * weights[at, node]
        for day in range(block, min(block + 256, len(rates))):
            day_norm = 0.0
            for node in range(nodes):
                dot[node] = 0.0
            for entry in range(starts[day], starts[day + 1]):
                at, value = column[entry], share[entry]
                day_norm += value * value
                for node in range(nodes):
                    dot[node] += value * scale[node] * weights[at, node]
            winner = 0
            while winner < nodes // 2:
                left, right = 2 * winner + 1, 2 * winner + 2
                winner = right if norm[right] - 2 * dot[right] < norm[left] - 2 * dot[left] else left
            leaf, rate = winner - nodes // 2, rates[day]
            for node in range(nodes):
                move = rate * pulls[leaf, node]
                stay = 1 - move
                norm[node] = stay * stay * norm[node] + 2 * stay * move * dot[node] + move * move * day_norm
                scale[node] *= stay
                step[node] = move / scale[node]
            for entry in range(starts[day], starts[day + 1]):
                at, value = column[entry], share[entry]
                for node in range(nodes):
                    weights[at, node] += step[node] * value
        for at in range(width):
            for node in range(nodes):
                weights[at, node] *= scale[node]
