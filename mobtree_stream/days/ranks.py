"""Rank tables: each user's places, from the most visited down."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgpack
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import gather_rows, starts_of
from mobtree_stream.packing import FORMAT_VERSION, check_version

MAX_PLACES = 8192
"""A full table takes no new place for the rest of that date, and then drops its lower half."""

# Both are 12 bytes, so a stored table is a plain run of records: its head, and then its places.
HEAD = np.dtype([("version", "<u2"), ("days", "<u2"), ("last_date", "<i4"), ("visits", "<u4")])
PLACE = np.dtype([("place", "<u8"), ("visits", "<u4")])
_RECORD = np.dtype((np.void, 12))
_NEW_USER = np.array([(FORMAT_VERSION, 0, 0, 0)], HEAD).tobytes()


@dataclass(frozen=True)
class RankTables:
    """The tables of u users. Equal counts are ordered by the place's hash, which is keyed per user."""

    heads: NDArray[np.void]  # (u,) of HEAD; `days` and `visits` stop counting at the type's maximum
    starts: NDArray[np.int64]  # (u + 1,) where each user's places start
    places: NDArray[np.void]  # (entries,) of PLACE

    @classmethod
    def blank(cls, users: int) -> RankTables:
        return cls(np.frombuffer(_NEW_USER * users, HEAD), np.zeros(users + 1, np.int64), np.empty(0, PLACE))

    @classmethod
    def unpack(cls, stored: Sequence[bytes | None]) -> RankTables:
        """From one MessagePack value for each user; None is a user who is new."""
        tables = [_NEW_USER if value is None else msgpack.unpackb(value) for value in stored]
        records = np.frombuffer(b"".join(tables), _RECORD)
        starts = starts_of(np.fromiter(map(len, tables), np.int64, len(tables)) // _RECORD.itemsize)
        heads = records.take(starts[:-1]).view(HEAD)
        check_version(int(heads["version"].max(initial=FORMAT_VERSION)))
        return cls(heads, starts - np.arange(len(starts)), np.delete(records, starts[:-1]).view(PLACE))

    def pack(self) -> list[bytes]:
        records = np.insert(self.places.view(_RECORD), self.starts[:-1], self.heads.view(_RECORD)).tobytes()
        edges = (self.starts + np.arange(len(self.starts))) * _RECORD.itemsize
        pack = msgpack.Packer().pack
        return [pack(records[first:end]) for first, end in pairwise(edges.tolist())]

    def __getitem__(self, users: NDArray[np.int64]) -> RankTables:
        starts, entries = gather_rows(self.starts, users)
        return RankTables(self.heads.take(users), starts, self.places.take(entries))
