"""Decides which of a table's columns are the user, the time and the place."""

import re
from collections.abc import Sequence

from mobtree_stream.checkins.events import FIELDS
from mobtree_stream.errors import InputError

Chosen = dict[str, tuple[int, ...]]
"""For each field its column. A time may have two, date and clock; `point` is a WKT point for lat and lon."""

# Compared without case, spaces or punctuation. They cover SNAP, Foursquare, scikit-mobility and trackintel.
_USUAL_NAMES = {
    "user": "user userid uid personid deviceid",
    "time": "time timestamp datetime ts checkintime eventtime trackedat startedat createdat "
    "utctime utctimestamp timeutc timestamputc datetimeutc localtime",
    "date": "date day checkindate",
    "place": "place placeid venueid poiid locationid locid spotid",
    "lat": "lat latitude",
    "lon": "lon lng long longitude",
    "tz": "tz timezone timezoneoffset tzoffset utcoffset",
    "point": "geom geometry",
}
_CLOCK_ONLY = re.compile(r"\s*\d\d?:\d\d")


def parse_mapping(text: str | None, option: str = "--columns") -> dict[str, str]:
    """`user=uid,time=ts` as a dict. `place=` says that no column is the place."""
    mapping = {}
    for pair in text.split(",") if text else ():
        field, equals, name = (part.strip() for part in pair.partition("="))
        if not equals or field.lower() not in FIELDS:
            raise InputError(
                f"{option} has {pair!r}. Write FIELD=NAME, with commas between; the fields are {', '.join(FIELDS)}."
            )
        mapping[field.lower()] = name
    return mapping


def choose_columns(
    names: Sequence[str], sample: Sequence[Sequence[object]], mapping: dict[str, str]
) -> Chosen:
    """Choose from a header's `names`, with its first rows as `sample`. The user's `mapping` comes first."""
    chosen = {field: _mapped(names, name) for field, name in mapping.items()}
    taken = {column for columns in chosen.values() for column in columns}
    usual = {
        field: [column for column in _candidates(names, field) if column not in taken]
        for field in _USUAL_NAMES
    }
    for field in FIELDS:
        if field not in chosen and usual[field]:
            chosen[field] = (_best(field, usual[field], names),)
    if "time" not in mapping and usual["date"]:
        clock = chosen.get("time", ())
        if not clock or any(_CLOCK_ONLY.match(str(cell)) for row in sample for cell in row[clock[0] :][:1]):
            chosen["time"] = (usual["date"][0], *clock)
    if usual["point"] and "lat" not in chosen and "lon" not in chosen:
        chosen["point"] = (usual["point"][0],)
    chosen = {field: columns for field, columns in chosen.items() if columns}

    missing = [field for field in ("user", "time") if field not in chosen]
    if ("lat" in chosen) != ("lon" in chosen):
        missing.append("lon" if "lat" in chosen else "lat")
    elif not chosen.keys() & {"place", "lat", "point"}:
        missing.append("place")
    if missing:
        raise InputError(
            f"no column for {', '.join(missing)}. Wanted: user, time, and place or lat and lon. "
            f"Found: {', '.join(name[:40] for name in names[:40])}. "
            f"Name them with --columns {','.join(f'{field}=NAME' for field in missing)}"
        )
    return chosen


def is_header(names: Sequence[str], mapping: dict[str, str]) -> bool:
    """Whether a row names at least two of the fields."""
    wanted = {_plain(name) for name in mapping.values() if name and not name.isdecimal()}
    named = sum(_plain(name) in wanted for name in names)
    return named + sum(bool(_candidates(names, field)) for field in _USUAL_NAMES) >= 2


def says_utc(name: str) -> bool:
    """
    >>> [says_utc(name) for name in ("utcTimestamp", "time (UTC)", "EVENT_UTC_TIME", "outcome_time")]
    [True, True, True, False]
    """
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return any(re.fullmatch(r"utc(date|time|stamp)*|(date|time|stamp)+utc", word.lower()) for word in words)


def describe(chosen: Chosen, names: Sequence[str]) -> dict[str, str]:
    return {field: "+".join(names[column] for column in columns) for field, columns in chosen.items()}


def _mapped(names: Sequence[str], wanted: str) -> tuple[int, ...]:
    if not wanted:
        return ()
    if wanted in names:
        return (names.index(wanted),)
    if "+" in wanted:
        return tuple(column for part in wanted.split("+") for column in _mapped(names, part.strip()))
    if wanted.isdecimal() and 1 <= int(wanted) <= len(names):
        return (int(wanted) - 1,)
    for column, name in enumerate(names):
        if _plain(name) == _plain(wanted):
            return (column,)
    raise InputError(
        f"--columns names {wanted!r}, which is no column. Found: {', '.join(name[:40] for name in names[:40])}."
    )


def _candidates(names: Sequence[str], field: str) -> list[int]:
    usual = _USUAL_NAMES[field].split()
    return [column for column, name in enumerate(names) if _plain(name) in usual]


def _best(field: str, columns: list[int], names: Sequence[str]) -> int:
    """Of several, the one with the field's own name, or a time that says that it is UTC."""
    own = [column for column in columns if _plain(names[column]) == field]
    utc = [column for column in columns if field == "time" and says_utc(names[column])]
    for picked in (columns, own, utc):
        if len(picked) == 1:
            return picked[0]
    raise InputError(
        f"{' and '.join(names[column] for column in columns)} could each be the {field}. "
        f"Choose one, as in --columns {field}={columns[0] + 1}"
    )


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
