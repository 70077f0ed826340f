"""The MessagePack form of all that is stored or passed between stages: `[version, value]`.

A NumPy array is an extension that holds `[dtype, shape, bytes]`.
"""

from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.lib.format import dtype_to_descr

from mobtree_stream.errors import MobtreeError

FORMAT_VERSION = 1

_ARRAY_EXTENSION = 1
_T = TypeVar("_T")


def pack(value: object) -> bytes:
    """Pack structs, dataclasses, arrays and plain values."""
    return _ENCODER.encode((FORMAT_VERSION, value))


def unpack(data: bytes, kind: type[_T]) -> _T:
    """Unpack and check a value of type `kind`. Its arrays are read-only."""
    try:
        version, value = _ENVELOPE.decode(data)
        check_version(version)
        result: _T = _decoder(kind).decode(value)  # type: ignore[arg-type]
    except msgspec.DecodeError as error:
        raise MobtreeError(
            f"Expected a {kind.__name__} written by mobtree, but the data is damaged or of another kind."
        ) from error
    return result


def check_version(version: int) -> None:
    if version != FORMAT_VERSION:
        raise MobtreeError(
            f"The data has format {version}, and this mobtree reads format {FORMAT_VERSION}. Upgrade mobtree."
        )


def _pack_numpy(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        parts = (_describe(value.dtype), value.shape, value.tobytes())
        return msgspec.msgpack.Ext(_ARRAY_EXTENSION, msgspec.msgpack.encode(parts))
    raise NotImplementedError(f"cannot pack {type(value)}")


def _unpack_array(_code: int, data: memoryview) -> object:
    description, shape, values = _ARRAY.decode(data)
    return np.frombuffer(values, _dtype(description)).reshape(shape)


_describe = cache(dtype_to_descr)


@cache
def _dtype(description: str | tuple[tuple[str, str], ...]) -> np.dtype[Any]:
    return np.dtype(description if isinstance(description, str) else list(description))


@cache
def _decoder(kind: type) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, ext_hook=_unpack_array, dec_hook=lambda _kind, value: value)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_pack_numpy)
_ENVELOPE = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw])
_ARRAY = msgspec.msgpack.Decoder(tuple[str | tuple[tuple[str, str], ...], tuple[int, ...], bytes])
