"""A release: the only output that is meant for the public."""

import datetime
from typing import Literal

import msgspec

from mobtree_stream.audit.result import Audit


class Change(msgspec.Struct, frozen=True):
    """A cluster beside the previous release. Anyone could work it out from the two releases."""

    # "continued": the same leaves. "regrouped": its first leaf was published, but in other company.
    status: Literal["continued", "regrouped", "new"]
    previous: int | None = None  # the cluster that held its first leaf
    share: float | None = None  # its share of the release's days, less that cluster's share then
    distance: float | None = None  # L2 distance between the two prototypes, without "missing"


class Cluster(msgspec.Struct, kw_only=True):
    """One routine. Every number in it rests on at least k users."""

    id: int  # of its first leaf, so it lasts from period to period
    path: str  # L or R for each step from the root of the published tree
    label: str
    users: int
    days: int
    weekday_share: float | None = None  # of its days; both shares are None if either is thin
    weekend_share: float | None = None
    leaves: list[int] = []  # ids of the tree's leaves that it joins
    change: Change | None = None  # None without a previous release
    prototype: list[list[float]]  # T rows of L + 2 shares: the ranks, "other" and "missing"


class Release(msgspec.Struct, kw_only=True):
    """The routines of one period."""

    version: int = 1
    id: str
    start: datetime.date
    end: datetime.date
    k: int  # the floor in force: the setting, or more if the gate had to raise it
    kept: float  # share of the observed slots that survive the floor, rounded down to 0.05
    audit: Audit
    clusters: list[Cluster]
    ended: list[int] = []  # clusters of the previous release that are no longer published on their own

    @property
    def days(self) -> int:
        return sum(cluster.days for cluster in self.clusters)
