"""The job of `checkins` to `days`, as one would write it by hand for a stream framework, tuned for speed.

It checks each event, finds its local date and slot, hashes user and place as mobtree does, drops duplicates,
keeps ranks and emits days. It is spared some of mobtree's work: its input is keyed by user and has offsets, and
a user's date closes when that user is two dates on, so it needs no watermark and never closes the last dates.
"""

import gc
import hmac
import os
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Annotated

import msgspec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

KAFKA, INPUT, OUTPUT = os.environ["MOBTREE_KAFKA"], os.environ["RIVAL_INPUT"], os.environ["RIVAL_OUTPUT"]
EVENTS = int(os.environ["RIVAL_EVENTS"])
MAX_RANK = 4


class Event(msgspec.Struct, gc=False):
    user: int | str
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    place: int | str
    lat: Annotated[float, msgspec.Meta(ge=-90, le=90)] | None = None
    lon: Annotated[float, msgspec.Meta(ge=-180, le=180)] | None = None


def _cipher(purpose):
    key = hmac.digest(os.environ["MOBTREE_SECRET"].encode(), b"mobtree " + purpose, "sha256")
    return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update


_decode = msgspec.json.Decoder(Event).decode
_encrypt_user, _encrypt_place = _cipher(b"user"), _cipher(b"place")
_LATEST = (datetime.now(UTC) + timedelta(hours=1)).timestamp()


def tune_collector():
    gc.freeze()
    gc.set_threshold(500_000, 50, 100)


def _mac(encrypt, state, name):
    data = str(name).encode()
    message = len(data).to_bytes(2, "little") + data
    for at in range(0, len(message), 16):
        block = state ^ int.from_bytes(message[at : at + 16], "little")
        state = int.from_bytes(encrypt(block.to_bytes(16, "little")), "little")
    return state


@cache
def _user(name):
    state = _mac(_encrypt_user, 0, name)
    return f"{state % 2**64:016x}", state


@cache
def _place(state, name):
    return _mac(_encrypt_place, state, name) % 2**64


@cache
def _iso(ordinal):
    return date.fromordinal(ordinal).isoformat()


def visit_of(value):
    """(user, date, instant, place, slot), or None for a bad event."""
    try:
        event = _decode(value)
    except msgspec.DecodeError:
        return None
    time = event.time
    if (instant := time.timestamp()) > _LATEST:
        return None
    user, state = _user(event.user)
    return user, time.toordinal(), instant, _place(state, event.place), time.hour * 2 + time.minute // 30


def close(user, day, visits, history):
    """The day of (instant, place, slot) visits. `history` is [days, visits, {place: count}], and is updated."""
    distinct, counts = {(instant, place): slot for instant, place, slot in visits}, history[2]
    for _, place in distinct:
        counts[place] = counts.get(place, 0) - 1  # negative, so that a plain sort gives the ranking
    history[0] += 1
    history[1] += len(distinct)
    top = {
        place: rank
        for rank, (_, place) in enumerate(sorted(zip(counts.values(), counts, strict=True))[:MAX_RANK])
    }
    slots = {}
    for (_, place), slot in distinct.items():
        slots.setdefault(slot, []).append(top.get(place, MAX_RANK))
    return user, _iso(day), history[0] >= 5 and history[1] >= 10, slots


def add(visit, open_dates, history):
    """Take a visit into its user's open dates, and return the days that it closes."""
    user, day = visit[:2]
    if day in open_dates:
        open_dates[day].append(visit[2:])
        return ()
    open_dates[day] = [visit[2:]]
    return [close(user, each, open_dates.pop(each), history) for each in sorted(open_dates) if each < day - 1]
