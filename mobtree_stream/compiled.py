"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Loop = TypeVar("_Loop", bound=Callable[..., Any])


def compiled(loop: _Loop) -> _Loop:
    """Compile on first use, keep the machine code on disk, and let other threads run meanwhile."""
    return cast(_Loop, numba.njit(cache=True, nogil=True)(loop))
