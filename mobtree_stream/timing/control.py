"""Control records. They travel on the input topic, so a replay sees what the live run saw."""

import datetime
from typing import Literal

import msgspec

_PREFIX = b'{"mobtree":"control",'


class Control(msgspec.Struct, tag_field="mobtree", tag="control", frozen=True):
    """Declares every date up to `through` over in its partition. A flush also ends the period there."""

    kind: Literal["idle", "flush"]
    through: datetime.date
    last_offset: int = -1  # an idle move is void if an event has arrived after this offset
    namespace: str | None = None  # whom it is for, as several may read one topic; None is all
    version: Literal[1] = 1

    def to_bytes(self, namespace: str | None = None) -> bytes:
        return msgspec.json.encode(msgspec.structs.replace(self, namespace=namespace))


def read_control(value: bytes | None) -> Control | None:
    if value is None or not value.startswith(_PREFIX):
        return None
    try:
        return msgspec.json.decode(value, type=Control)
    except (ValueError, RecursionError):
        return None
