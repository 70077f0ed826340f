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
from struct import Struct
from typing import Annotated

import msgspec
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from xxhash import xxh3_64_intdigest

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


_decode, _block, _first = msgspec.json.Decoder(Event).decode, Struct("<QQ").pack, Struct("<Q8x").unpack
_encrypt_user, _encrypt_place = _cipher(b"user"), _cipher(b"place")
_LATEST = (datetime.now(UTC) + timedelta(hours=1)).timestamp()


def tune_collector():
    gc.freeze()
    gc.set_threshold(500_000, 50, 100)


@cache
def _user(name):
    digest = xxh3_64_intdigest(str(name).encode())
    return f"{_first(_encrypt_user(_block(digest, 0)))[0]:016x}", digest


@cache
def _place(digest, name):
    return _first(_encrypt_place(_block(digest, xxh3_64_intdigest(str(name).encode()))))[0]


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
    user, digest = _user(event.user)
    return user, time.toordinal(), instant, _place(digest, event.place), time.hour * 2 + time.minute // 30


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
