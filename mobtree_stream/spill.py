"""Records that may not fit in memory, read back by ranges of a key."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from mobtree_stream.arrays import join_records, run_starts

MEMORY_BYTES = 128 * 2**20
_AES_BLOCK = 16


@dataclass(frozen=True)
class _Run:
    keys: NDArray[np.uint16]  # (k,) distinct and rising
    starts: NDArray[np.int64]  # (k + 1,) rows
    records: NDArray[np.void] | int  # in memory, or the byte at which they start in the file


class Spill(ExitStack):
    """Keeps the first records in memory, and the rest in a nameless temporary file.

    They are personal data, so the file is encrypted with a key that only this object ever has.
    """

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        super().__init__()
        self._dtype = dtype
        self._runs: list[_Run] = []
        self._held = self._written = 0
        self._key = os.urandom(32)
        self.counts = np.zeros(2**16, np.int64)  # records under each key

    def add(self, records: NDArray[np.void], key: NDArray[Any]) -> None:
        """Add records under keys from 0 to 65,535."""
        key = key.astype(np.uint16)
        order = np.argsort(key, kind="stable")
        records, starts = records.take(order), run_starts(key[order])
        keys = key[order[starts[:-1]]]
        self.counts[keys] += np.diff(starts)
        if self._held + records.nbytes <= MEMORY_BYTES:
            self._held += records.nbytes
            self._runs.append(_Run(keys, starts, records))
            return
        self._runs.append(_Run(keys, starts, self._written))
        self._file.seek(self._written)
        self._written += self._file.write(self._crypt(records.view(np.uint8).data, self._written))

    def read(self, first_key: int, last_key: int) -> NDArray[np.void]:
        parts = [np.empty(0, self._dtype)]
        for run in self._runs:
            first, end = run.starts[np.searchsorted(run.keys, [first_key, last_key + 1])].tolist()
            if not isinstance(run.records, int):
                parts.append(run.records[first:end])
            elif end > first:
                at = self._file.seek(run.records + first * self._dtype.itemsize)
                data = self._crypt(self._file.read((end - first) * self._dtype.itemsize), at)
                parts.append(np.frombuffer(data, self._dtype))
        return join_records(parts)

    def in_parts(self, records: int) -> Iterator[NDArray[np.void]]:
        """All the records, about so many at a time, with no key in two parts."""
        keys = np.flatnonzero(self.counts)
        edges = run_starts(np.cumsum(self.counts[keys]) // records)
        for first, last in zip(keys[edges[:-1]].tolist(), keys[edges[1:] - 1].tolist(), strict=True):
            yield self.read(first, last)

    @cached_property
    def _file(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile())

    def _crypt(self, data: bytes | memoryview, at: int) -> bytes:
        block, within = divmod(at, _AES_BLOCK)
        cipher = Cipher(algorithms.AES(self._key), modes.CTR(block.to_bytes(_AES_BLOCK))).encryptor()
        cipher.update(bytes(within))
        return cipher.update(data)
