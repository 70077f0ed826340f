"""Keyed hashes of users and places: CBC-MAC with AES, on whole arrays.

An id's length goes before its bytes, which CBC-MAC needs to be sound for ids of any length. A place's chain
starts from all 128 bits of its user's result, of which only 64 are ever kept. So two users' hashes of one place
have nothing in common.
"""

import hmac
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from mobtree_stream.checkins.text import text_bytes
from mobtree_stream.compiled import compiled

Hashes = NDArray[np.uint64]
_BLOCK, _LENGTH_BYTES = 16, 2


def secret_from_seed(seed: int) -> bytes:
    """For file runs without a secret. Anyone can work these hashes out, so commands print serial numbers."""
    return f"mobtree seed {seed}".encode()


class Pseudonyms:
    def __init__(self, secret: bytes) -> None:
        self._user_key = hmac.digest(secret, b"mobtree user", "sha256")
        self._place_key = hmac.digest(secret, b"mobtree place", "sha256")
        self.fingerprint = hmac.digest(secret, b"mobtree fingerprint", "sha256")[:8].hex()

    def of_visits(self, users: pl.Series, places: pl.Series) -> tuple[Hashes, Hashes]:
        """The hashes of n users, and of the place of each."""
        state = np.zeros((len(users), _BLOCK), np.uint8)
        return _chain(self._user_key, state, users), _chain(self._place_key, state, places)

    def of_ids(self, users: Sequence[str]) -> list[int]:
        state = np.zeros((len(users), _BLOCK), np.uint8)
        hashes: list[int] = _chain(self._user_key, state, pl.Series(users, dtype=pl.String)).tolist()
        return hashes


def _chain(key: bytes, state: NDArray[np.uint8], ids: pl.Series) -> Hashes:
    """Work each id into its row of `state`, and return the first half of each row."""
    data, starts = text_bytes(ids)
    # ECB applies the block cipher to all rows at once; the chaining is along each row.
    encrypt = Cipher(algorithms.AES(key), modes.ECB()).encryptor().update
    blocks, sizes = state.view((np.void, _BLOCK))[:, 0], np.diff(starts) + _LENGTH_BYTES
    rows, done = np.arange(len(ids)), 0
    while len(rows):
        _mix_in(state, rows, data, starts, done)
        unfinished = slice(None) if len(rows) == len(ids) else rows
        blocks[unfinished] = np.frombuffer(encrypt(blocks[unfinished].view(np.uint8).data), blocks.dtype)
        done += _BLOCK
        rows = rows[sizes[unfinished] > done]
    return state.view("<u8")[:, 0].copy()


@compiled
def _mix_in(state: Any, rows: Any, data: Any, starts: Any, done: int) -> None:
    """XOR the next block of each id, padded with zeros, into its state."""
    for row in rows:
        first, end = starts[row] + done - _LENGTH_BYTES, starts[row + 1]
        if not done:
            state[row, 0] ^= (end - starts[row]) & 0xFF
            state[row, 1] ^= (end - starts[row]) >> 8
        for at in range(0 if done else _LENGTH_BYTES, min(_BLOCK, end - first)):
            state[row, at] ^= data[first + at]
