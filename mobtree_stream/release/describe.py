"""From a candidate to the release that describes it."""

import numpy as np

from mobtree_stream.arrays import run_starts
from mobtree_stream.audit.result import Audit
from mobtree_stream.release.candidate import Candidate, Group
from mobtree_stream.release.floor import weekend_share
from mobtree_stream.release.labels import label_of
from mobtree_stream.release.release import Change, Cluster, Release

# Enough to keep one day in a hundred million, and few enough to drop the rounding errors of a sum.
_DECIMALS = 9


def describe(candidate: Candidate, audit: Audit, previous: Release | None) -> Release:
    """The release of a merged candidate, for the dates of its audit."""
    paths = _published_paths([group.path for group in candidate.groups])
    clusters = [_cluster(candidate, *pair) for pair in zip(candidate.groups, paths, strict=True)]
    release = Release(
        id=f"{audit.start}_{audit.end}",
        start=audit.start,
        end=audit.end,
        k=candidate.k,
        kept=candidate.kept,
        audit=audit,
        clusters=clusters,
    )
    if previous and np.shape(previous.clusters[0].prototype) == np.shape(clusters[0].prototype):
        _add_changes(release, previous)
    return release


def _cluster(candidate: Candidate, group: Group, path: str) -> Cluster:
    prototype = (group.sums / len(group.rows)).round(_DECIMALS)
    weekend = weekend_share(candidate.days, group.rows, candidate.k)
    ids = candidate.tree.ids[list(group.leaves)].tolist()
    return Cluster(
        id=ids[0],
        path=path,
        label=label_of(prototype),
        users=len(run_starts(candidate.days.user[group.rows])) - 1,
        days=len(group.rows),
        weekday_share=None if weekend is None else round(1 - weekend, _DECIMALS),
        weekend_share=None if weekend is None else round(weekend, _DECIMALS),
        leaves=sorted(ids),
        prototype=prototype.tolist(),
    )


def _published_paths(paths: list[str]) -> list[str]:
    """The paths without the steps at which the other side was merged away.

    >>> _published_paths(["LL", "RLR", "RR"])
    ['L', 'RL', 'RR']
    """
    nodes = {path[: depth + 1] for path in paths for depth in range(len(path))}
    return [
        "".join(step for depth, step in enumerate(path) if {path[:depth] + "L", path[:depth] + "R"} <= nodes)
        for path in paths
    ]


def _add_changes(release: Release, previous: Release) -> None:
    holder = {leaf: cluster for cluster in previous.clusters for leaf in cluster.leaves}
    days, days_before = release.days, previous.days
    for cluster in release.clusters:
        before = holder.get(cluster.id)
        if before is None:
            cluster.change = Change("new")
            continue
        moved = np.subtract(cluster.prototype, before.prototype)[:, :-1]
        cluster.change = Change(
            "continued" if before.leaves == cluster.leaves else "regrouped",
            before.id,
            round(cluster.days / days - before.days / days_before, 4),
            round(float(np.sqrt(np.square(moved).sum())), 4),
        )
    release.ended = sorted({old.id for old in previous.clusters} - {new.id for new in release.clusters})
