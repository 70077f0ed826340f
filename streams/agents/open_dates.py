"""The visits or days of dates that cannot close yet, held in Redis."""

from collections.abc import Callable, Iterator, Mapping, Sized
from dataclasses import dataclass
from typing import Generic, TypeVar

from mobtree_stream.packing import pack, unpack
from streams.store import Command, Store

_Rows = TypeVar("_Rows", bound=Sized)
ROWS_AT_ONCE = 500_000
"""Dates are closed together up to this size, which bounds memory when many close at once."""


@dataclass
class Closing(Generic[_Rows]):
    through: int
    parts: list[_Rows]  # all the rows of the dates up to `through`
    commands: list[Command]  # to be committed before the next closing is asked for


@dataclass
class OpenDates(Generic[_Rows]):
    store: Store
    prefix: str
    kind: type[_Rows]
    held: dict[int, int]  # rows in Redis for each date; part of the role's state, and changed in place

    def close(self, fresh: Mapping[int, _Rows], due: int) -> Iterator[Closing[_Rows]]:
        """One or more closings, the last through `due`. The first also stores the fresh rows that it leaves."""
        fresh = dict(fresh)
        while True:
            through = self._next_stop(fresh, due)
            keys = [self._key(date) for date in sorted(self.held) if date <= through]
            parts = self._read(keys) + [fresh.pop(date) for date in sorted(fresh) if date <= through]
            for date in [date for date in self.held if date <= through]:
                del self.held[date]
            commands: list[Command] = [("UNLINK", *keys)] if keys else []
            commands += [self._hold(date, rows) for date, rows in fresh.items()]
            fresh = {}
            yield Closing(through, parts, commands)
            if through == due:
                return

    def rewrite(self, keep: Callable[[_Rows], _Rows]) -> list[Command]:
        """The commands that leave only what `keep` returns."""
        commands: list[Command] = []
        for date in list(self.held):
            parts = self._read([self._key(date)])
            kept = [keep(part) for part in parts]
            if sum(map(len, kept)) < self.held[date]:
                del self.held[date]
                commands += [
                    ("UNLINK", self._key(date)),
                    *(self._hold(date, rows) for rows in kept if len(rows)),
                ]
        return commands

    def _next_stop(self, fresh: Mapping[int, _Rows], due: int) -> int:
        rows = 0
        for date in sorted(date for date in self.held.keys() | fresh.keys() if date < due):
            rows += self.held.get(date, 0) + len(fresh.get(date, ()))
            if rows >= ROWS_AT_ONCE:
                return date
        return due

    def _hold(self, date: int, rows: _Rows) -> Command:
        self.held[date] = self.held.get(date, 0) + len(rows)
        return ("RPUSH", self._key(date), pack(rows))

    def _read(self, keys: list[str]) -> list[_Rows]:
        lists = self.store.run([("LRANGE", key, 0, -1) for key in keys]) if keys else []
        return [unpack(value, self.kind) for values in lists for value in values]

    def _key(self, date: int) -> str:
        return f"{self.prefix}:open:{date}"
