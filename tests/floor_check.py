"""A slow check, in exact fractions and without the release code, that a release keeps the floor."""

from collections import Counter, defaultdict
from fractions import Fraction

from mobtree_stream.dates import to_date


def check_floor(release, tree, days):
    """Recompute each number of `release` and assert that it rests on `release.k` users.

    `tree` is the frozen tree of its period. `days` may hold cold days and other dates: they are left out.
    """
    days = days[days.warm & dates_within(days, release)]
    leaves = [leaf for cluster in release.clusters for leaf in cluster.leaves]
    assert sorted(leaves) == sorted(tree.ids[tree.children[:, 0] < 0]), "each leaf is in just one cluster"
    for cluster in release.clusters:
        others = [other for other in release.clusters if other is not cluster]
        assert not any(other.path.startswith(cluster.path) for other in others), "only leaves are published"

    by_leaf, plain = defaultdict(list), plain_days(days)
    for leaf, day in zip(tree.ids[tree.route(days)].tolist(), plain, strict=True):
        by_leaf[leaf].append(day)
    shown = sum(
        _check_cluster(cluster, [day for leaf in cluster.leaves for day in by_leaf[leaf]], release.k)
        for cluster in release.clusters
    )
    observed = sum(len({slot for slot, _ in cells}) for _, _, cells in plain)
    assert release.kept == (20 * shown // observed) / 20, "kept is rounded down to 0.05"


def dates_within(days, release):
    first = (release.start - to_date(0)).days
    return (first <= days.date) & (days.date <= first + (release.end - release.start).days)


def plain_days(days):
    """Each day as (user, date, {(slot, rank): share})."""
    starts, columns, counts = days.starts.tolist(), days.column.tolist(), days.visits.tolist()
    plain = []
    for row, (user, date) in enumerate(zip(days.user.tolist(), days.date.tolist(), strict=True)):
        visits = {
            divmod(columns[e], days.max_rank + 1): counts[e] for e in range(starts[row], starts[row + 1])
        }
        totals = Counter()
        for (slot, _), count in visits.items():
            totals[slot] += count
        plain.append(
            (user, to_date(date), {cell: Fraction(n, totals[cell[0]]) for cell, n in visits.items()})
        )
    return plain


def supplies(plain):
    """What each user supplies to each (slot, rank)."""
    supply = defaultdict(Counter)
    for user, _, cells in plain:
        for cell, share in cells.items():
            supply[cell][user] += share
    return supply


def rests_on(supply, k):
    """Whether k users supply a sum, none of them over half."""
    amounts = [amount for amount in supply.values() if amount > 0]
    return len(amounts) >= k and 2 * max(amounts) <= sum(amounts)


def _check_cluster(cluster, plain, k):
    where = f"cluster {cluster.id}"
    days_of = Counter(user for user, _, _ in plain)
    assert (cluster.users, cluster.days) == (len(days_of), len(plain)), f"{where}: wrong size"
    assert rests_on(days_of, k), f"{where} is thin"

    def check(number, supply, what):
        assert abs(number - supply.total() / len(plain)) < 1e-8, f"{where}: {what} is wrong"
        assert not supply.total() or rests_on(supply, k), f"{where}: {what} is thin"

    supply, shown = supplies(plain), Fraction(0)
    for slot, (*shares, missing) in enumerate(cluster.prototype):
        rest = days_of.copy()
        for rank, share in enumerate(shares):
            if share:
                check(share, supply[slot, rank], f"slot {slot}, rank {rank}")
                rest.subtract(supply[slot, rank])
                shown += supply[slot, rank].total()
        check(missing, rest, f"slot {slot}, missing")
    assert shown, f"{where} has no observed cell"

    assert (cluster.weekday_share is None) == (cluster.weekend_share is None), f"{where}: one part of a total"
    if cluster.weekday_share is not None:
        weekend = Counter(user for user, date, _ in plain if date.weekday() >= 5)
        check(cluster.weekend_share, weekend, "the weekend share")
        check(cluster.weekday_share, days_of - weekend, "the weekday share")
    return shown
