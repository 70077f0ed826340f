"""The method's settings. Each is also a flag, a `MOBTREE_*` variable and a key of `mobtree.toml`."""

import dataclasses
import zoneinfo
from dataclasses import dataclass
from typing import Any, TypeVar

from mobtree_stream.errors import InputError

_T = TypeVar("_T")


def setting(
    default: _T,
    group: str,
    text: str,
    *,
    within: tuple[float, float] | None = None,
    choices: tuple[str, ...] | None = None,
) -> _T:
    """A dataclass field that knows its help text and the values it allows."""
    return dataclasses.field(
        default=default, metadata={"group": group, "help": text, "within": within, "choices": choices}
    )


def spelled(name: str) -> str:
    """A setting's name as users type it."""
    return name.replace("_", "-")


def check_fields(settings: Any) -> None:
    """Refuse any field of a settings dataclass that is outside what its `setting` allows."""
    for field in dataclasses.fields(settings):
        value, within, choices = (
            getattr(settings, field.name),
            field.metadata["within"],
            field.metadata["choices"],
        )
        if value is None:
            continue
        if within and not within[0] <= value <= within[1]:
            raise InputError(
                f"--{spelled(field.name)} is {value}; set it from {within[0]:,} to {within[1]:,}."
            )
        if choices and value not in choices:
            raise InputError(f"--{spelled(field.name)} is {value!r}; set it to one of {', '.join(choices)}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How check-ins become days, routines, releases and audits."""

    columns: str | None = setting(
        None, "files", "Columns by name or number, as in user=uid,time=day+clock,lat=3,lon=4."
    )
    date_order: str | None = setting(None, "files", "How to read 01/02/2024.", choices=("dmy", "mdy", "ymd"))
    fields: str | None = setting(None, "messages", "Producers' names for fields, as in user=uid,time=ts.")

    slot_minutes: int = setting(30, "encoding", "Length of a slot. It must divide a day.", within=(5, 1440))
    max_rank: int = setting(4, "encoding", "L: ranks from this one up become 'other'.", within=(1, 32))
    min_days: int = setting(5, "encoding", "Days that a user needs to be warm.", within=(1, 1000))
    min_checkins: int = setting(
        10, "encoding", "Check-ins that a user needs to be warm.", within=(1, 100_000)
    )
    place_resolution: int = setting(9, "encoding", "H3 resolution of a place with no id.", within=(0, 15))
    timezone: str | None = setting(None, "encoding", "IANA zone of the events that name none.")
    naive_times: str = setting(
        "local", "encoding", "What a time without an offset is.", choices=("local", "utc")
    )
    expire_days: int = setting(
        730, "encoding", "Dates after which an idle user, or a sampled day, goes.", within=(1, 36_500)
    )

    tree: str = setting("adaptive", "tree", "The kind of tree.", choices=("adaptive", "fixed"))
    max_leaves: int = setting(32, "tree", "Most leaves of the adaptive tree.", within=(1, 1024))
    split_users: int | None = setting(
        None, "tree", "Users that both sides of a split must keep.  [default: k]", within=(1, 1_000_000)
    )
    depth: int = setting(5, "tree", "Depth of the fixed tree.", within=(1, 10))
    k: int = setting(10, "tree", "Users that every published number rests on.", within=(2, 1_000_000))
    period_days: int = setting(7, "tree", "Dates that one release covers.", within=(1, 366))
    seed: int = setting(0, "tree", "Seed of every random choice.", within=(0, 2**32 - 1))

    grace_hours: float = setting(6.0, "time", "How long a finished date waits for events.", within=(0, 8760))
    future_minutes: float = setting(
        60.0, "time", "How far an event may be dated after its arrival.", within=(0, 525_600)
    )
    idle_minutes: float = setting(
        10.0, "time", "Silence after which a partition follows the others.", within=(0.001, 525_600)
    )
    idle_close_hours: float = setting(
        72.0, "time", "Silence of all partitions after which dates close.", within=(0.0001, 8760)
    )

    audit_every_days: int = setting(1, "schedule", "Dates between counts audits; 0 is off.", within=(0, 366))

    resolution: int = setting(8, "counts", "H3 resolution of the audited counts.", within=(0, 15))
    min_count: int = setting(1, "counts", "Smaller counts are suppressed.", within=(1, 1_000_000))
    noise: float = setting(0.0, "counts", "Scale of the Laplace noise on each count.", within=(0, 1_000_000))
    fill: str = setting(
        "none", "counts", "Whether a user stays counted between check-ins.", choices=("none", "carry")
    )

    def __post_init__(self) -> None:
        check_fields(self)
        if 1440 % self.slot_minutes:
            raise InputError(f"--slot-minutes is {self.slot_minutes}; choose a divisor of 1440, such as 30.")
        if self.timezone is not None:
            try:
                zoneinfo.ZoneInfo(self.timezone)
            except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
                raise InputError(
                    f"--timezone {self.timezone!r} is unknown; give an IANA name, such as Europe/Berlin."
                ) from None

    @property
    def slots(self) -> int:
        """T, the slots of a day."""
        return 1440 // self.slot_minutes

    def for_days(self, slots: int, max_rank: int) -> "Settings":
        """With the encoding of days that are already encoded."""
        return dataclasses.replace(self, slot_minutes=1440 // slots, max_rank=max_rank)

    def of_group(self, group: str) -> dict[str, Any]:
        return {
            f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.metadata["group"] == group
        }
