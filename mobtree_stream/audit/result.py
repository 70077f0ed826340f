"""What an audit found. It names no user, place or cell."""

import datetime
from typing import Literal

import msgspec

from mobtree_stream.dates import DateRange, to_date

Subject = Literal["release", "counts"]
Verdict = Literal["leak", "no_leak_found", "inconclusive", "not_assessed"]


class Gap(msgspec.Struct, frozen=True):
    """How much better an attack does on people who are in the data, with a 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class AttackerScore(msgspec.Struct, frozen=True):
    """The measures of Xu et al. for one attacker. None where a measure does not apply."""

    accuracy: float  # share of the true points that were recovered
    error_km: float | None = None  # mean distance from a true point to the recovered one
    uniqueness: list[float] | None = None  # share of tracks told apart by their top 1, 2, ... 5 cells


class Band(msgspec.Struct, frozen=True):
    """The gaps of the users whose home cell is home to a like number of users."""

    name: str  # that number, such as "10-99"
    users: int
    recovery_gap: Gap | None
    membership_gap: Gap | None


class Rules(msgspec.Struct, frozen=True):
    """How head counts are published. Each field is the setting of the same name."""

    resolution: int
    slot_minutes: int
    min_count: int
    noise: float
    fill: str

    def __str__(self) -> str:
        return (
            f"--resolution {self.resolution} --slot-minutes {self.slot_minutes} "
            f"--min-count {self.min_count} --noise {self.noise:g} --fill {self.fill}"
        )


class Advice(msgspec.Struct, frozen=True):
    """Rules under which no leak was found, with the gaps of the audit that confirmed them."""

    rules: Rules
    error: float  # what the rules cost: 0 gives the counts exactly, 1 says nothing true about them
    recovery_gap: Gap
    membership_gap: Gap


class Audit(msgspec.Struct, kw_only=True):
    """The verdict on one subject over a run of dates. Its `id` follows from those two."""

    version: int = 1
    id: str = ""
    subject: Subject
    start: datetime.date
    end: datetime.date
    users: int
    verdict: Verdict
    reason: str
    recovery_gap: Gap | None = None
    membership_gap: Gap | None = None
    attackers: dict[str, AttackerScore] = {}
    bands: list[Band] = []
    rules: Rules | None = None
    advice: list[Advice] = []  # least damaging first
    failed: bool = False  # the audit crashed or overran

    def __post_init__(self) -> None:
        self.id = f"{self.subject}:{self.start}:{self.end}"


def not_assessed(
    subject: Subject, dates: DateRange, reason: str, users: int = 0, *, failed: bool = False
) -> Audit:
    """An audit that could not be made; `failed` if it crashed or overran.

    >>> not_assessed("counts", DateRange(4, 10), "No event had coordinates.").id
    'counts:1970-01-05:1970-01-11'
    """
    return Audit(
        subject=subject,
        start=to_date(dates.start),
        end=to_date(dates.end),
        users=users,
        verdict="not_assessed",
        reason=reason,
        failed=failed,
    )
