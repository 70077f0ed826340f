"""Spreads work on large arrays over the machine's cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_THREADS = min(4, os.cpu_count() or 1)


def map_ahead(work: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Like `map`, on threads. Only a few items are taken ahead, so memory stays bounded.

    >>> list(map_ahead(abs, range(-3, 3)))
    [3, 2, 1, 0, 1, 2]
    """
    with ThreadPoolExecutor(_THREADS) as pool:
        ahead: deque[Future[_Result]] = deque()
        for item in items:
            ahead.append(pool.submit(work, item))
            if len(ahead) > _THREADS:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
