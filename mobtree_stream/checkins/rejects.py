"""Why an event was turned away, and where it stood. A reject never holds the event's content."""

import enum
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from mobtree_stream.checkins import limits
from mobtree_stream.checkins.records import split_position
from mobtree_stream.errors import InputError


class Reason(enum.IntEnum):
    """In order of checking: an event with several faults is rejected for the first. 0 means accepted."""

    empty_message = enum.auto()
    message_too_large = enum.auto()
    unreadable = enum.auto()
    not_an_event = enum.auto()
    uneven_columns = enum.auto()
    bad_row = enum.auto()
    no_user = enum.auto()
    bad_user = enum.auto()
    no_time = enum.auto()
    bad_time = enum.auto()
    swapped_coordinates = enum.auto()
    bad_coordinates = enum.auto()
    bad_place = enum.auto()
    no_place = enum.auto()
    bad_zone = enum.auto()
    no_zone = enum.auto()
    too_old = enum.auto()
    future = enum.auto()
    too_many_visits = enum.auto()
    erased = enum.auto()
    late = enum.auto()


_ID_REMEDY = f"Use an integer, or UTF-8 text of at most {limits.MAX_ID_BYTES:,} bytes."
EXPLANATIONS = {
    Reason.empty_message: ("The message has no value.", "Send an event as JSON or MessagePack."),
    Reason.message_too_large: (
        f"The message is over {limits.MAX_MESSAGE_BYTES >> 20} MiB or {limits.MAX_EVENTS_PER_MESSAGE:,} events.",
        "Send its events in several messages.",
    ),
    Reason.unreadable: (
        "This is not valid JSON or MessagePack, or is nested too deeply.",
        "Send one whole event, or an array of events, in each message or line.",
    ),
    Reason.not_an_event: ("The value is not an object.", "Send an object with user, time and place."),
    Reason.uneven_columns: (
        "The fields of a columnar message are not arrays of one length.",
        "Give every field one value for each event, with null for a gap.",
    ),
    Reason.bad_row: (
        "The row has more fields than the header, or a quote that does not close.",
        "Put quotes around a value that holds the separator, and double the quotes inside it.",
    ),
    Reason.no_user: (
        "The user is missing.",
        "Set `user`, or name its field with --columns (on Kafka, --fields).",
    ),
    Reason.bad_user: ("The user is not a usable id.", _ID_REMEDY),
    Reason.no_time: (
        "The time is missing.",
        "Set `time`, or name its field with --columns (on Kafka, --fields).",
    ),
    Reason.bad_time: (
        "The time is not a real date with a time of day.",
        "Use RFC 3339, such as 2024-03-05T23:30:00Z, or an epoch in seconds or milliseconds.",
    ),
    Reason.swapped_coordinates: (
        "The latitude is beyond 90 degrees, so latitude and longitude are probably swapped.",
        "Swap them at the source, or with --columns (on Kafka, --fields).",
    ),
    Reason.bad_coordinates: (
        "A coordinate is missing, out of range or not a number.",
        "Give `lat` from -90 to 90 and `lon` from -180 to 180, or leave both out.",
    ),
    Reason.bad_place: ("The place is not a usable id.", _ID_REMEDY),
    Reason.no_place: (
        "There is neither a place nor coordinates; 0, 0 counts as unknown.",
        "Set `place`, or both `lat` and `lon`.",
    ),
    Reason.bad_zone: (
        "The zone is unknown.",
        "Set `tz` to an IANA name, such as Asia/Tokyo, or to minutes east, such as 540.",
    ),
    Reason.no_zone: (
        "Local time is unknown: there is no `tz`, offset or coordinates.",
        "Add one of them, or set --timezone (on Kafka, for `publish` or in a new namespace).",
    ),
    Reason.too_old: (
        f"The time is before {limits.EARLIEST_YEAR}.",
        "Check that it is not a placeholder, and that an epoch is in seconds or milliseconds.",
    ),
    Reason.future: (
        "The event is dated after its arrival.",
        "Check the producer's clock and zone, or raise --future-minutes.",
    ),
    Reason.too_many_visits: (
        f"The user has over {limits.MAX_VISITS_PER_DAY:,} visits on this date; the earliest were kept.",
        "Check that each person has an id of their own, or thin the events.",
    ),
    Reason.erased: ("The user was erased up to this date or later.", "Nothing: it was asked for."),
    Reason.late: (
        "The event's date was already over when it arrived.",
        "Publish in time order, or raise --grace-hours.",
    ),
}

REJECTED = np.dtype([("position", "<i8"), ("source", "<u2"), ("reason", "u1")])
Rejected = NDArray[np.void]
"""(n,) of dtype REJECTED; position and source as in a visit."""


class Reject(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A reject as people read it: from a `file` and `line`, or from a `partition` and `offset`."""

    version: int
    file: str | None = None
    line: int | None = None
    partition: int | None = None
    offset: int | None = None
    index: int  # of the event within its line or message
    reason: str
    cause: str
    remedy: str


def rejected(position: NDArray[np.int64], source: int | NDArray[Any], reason: int | NDArray[Any]) -> Rejected:
    rows = np.empty(len(position), REJECTED)
    rows["position"], rows["source"], rows["reason"] = position, source, reason
    return rows


def count_reasons(rows: Rejected) -> Counter[str]:
    counts = np.bincount(rows["reason"]).tolist()
    return Counter({Reason(code).name: count for code, count in enumerate(counts) if count})


def explain(rows: Rejected, files: Sequence[str] | None = None) -> Iterator[Reject]:
    """Spell out rejects whose sources are these files or, with none, the partitions of a topic."""
    for position, source, code in rows.tolist():
        record, index = split_position(position)
        cause, remedy = EXPLANATIONS[code]
        reject = Reject(version=1, index=index, reason=Reason(code).name, cause=cause, remedy=remedy)
        if files is None:
            reject.partition, reject.offset = source, record
        else:
            reject.file, reject.line = files[source], record
        yield reject


def reject_lines(rejects: Rejected, files: Sequence[str] | None) -> Iterator[str]:
    """For each reason: how many, the first few places, the cause and the remedy."""
    for reason, count in count_reasons(rejects).most_common():
        first = list(explain(rejects[rejects["reason"] == Reason[reason]][:5], files))
        places = [
            f"{each.file} line {each.line}" if files else f"partition {each.partition} offset {each.offset}"
            for each in first
        ]
        more = ", ..." if count > len(first) else ""
        yield f"{count:,} {reason} ({', '.join(places)}{more}): {first[0].cause} {first[0].remedy}"


def nothing_valid(rejects: Mapping[str, int]) -> InputError:
    """The error for an input whose every event was rejected, given their number for each reason."""
    if not rejects:
        return InputError("The input holds no events. Check that it has rows below its header.")
    reason = max(rejects, key=rejects.__getitem__)
    return InputError(
        f"None of the {sum(rejects.values()):,} events is valid; {rejects[reason]:,} were rejected as {reason}. "
        + " ".join(EXPLANATIONS[Reason[reason]])
    )
