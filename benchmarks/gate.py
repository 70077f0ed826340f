"""How often the gate releases real check-ins, what it keeps, and how long it takes.

python -m benchmarks.gate DATA_FOLDER [--users 1000 10000 100000]

DATA_FOLDER holds foursquare_nyc.csv.gz (Yang, Zhang, Zheng and Yu, 2015), and may hold the other sets named
below. The exit code is 1 if a target is missed.
"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import median

import numpy as np

from mobtree_stream.audit.release_audit import ReleaseAuditor
from mobtree_stream.dates import DateRange, block_of
from mobtree_stream.days.days import Days
from mobtree_stream.release.candidate import Candidate
from mobtree_stream.release.floor import NO_FLOOR
from mobtree_stream.release.gate import release_period
from mobtree_stream.settings import Settings
from mobtree_stream.simulate import KINDS, simulate
from mobtree_stream.tree import new_tree
from tests.loading import encode, load

TARGET_SET = "foursquare_nyc"
OTHER_SETS = ("gowalla_1000", "brightkite_600", "weeplaces_trips")
SECRET = b"the gate's benchmark, not secret"
LEAST_USERS = 100


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--users", type=int, nargs="*", default=[1000, 10_000, 100_000])
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    settings = Settings(seed=options.seed)

    print("data: weeks released, median kept, clusters and k; unfloored verdicts; clusters as one period")
    met = real_data(options.data, TARGET_SET, settings)
    for name in OTHER_SETS:
        if (options.data / f"{name}.csv.gz").exists():
            real_data(options.data, name, settings)
    for kind in KINDS:
        for users in options.users:
            simulated_week(users, kind, options.seed)
    print(f"targets on {TARGET_SET}: {'met' if met else 'MISSED'}")
    return 0 if met else 1


def real_data(folder: Path, name: str, settings: Settings) -> bool:
    """Run the gate week by week, and then on the whole as one period. True if the targets are met."""
    days = warm_days([folder / f"{name}.csv.gz"], settings)
    tree, releases, unfloored = new_tree(settings), [], Counter()
    for week in sorted({block_of(date, 7) for date in np.unique(days.date).tolist()}):
        of_week = days[(week.start <= days.date) & (days.date <= week.end)]
        for _, of_date in of_week.by_date():
            tree.learn(of_date)
        auditor, frozen = ReleaseAuditor(of_week, week, settings.seed), tree.freeze()
        if auditor.users >= LEAST_USERS:
            releases.append(release_period(frozen, of_week, week, settings, None)[0])
            unfloored[auditor.audit(Candidate.of_leaves(frozen, of_week, NO_FLOOR).merged()).verdict] += 1
    whole, _ = release_period(tree.freeze(), days, span(days), settings, None)

    passed = [release for release in releases if release]
    figures = [(release.kept, len(release.clusters), release.k) for release in passed] or [(0, 0, 0)]
    kept, clusters, k = map(median, zip(*figures, strict=True))
    of_whole = len(whole.clusters) if whole else 0
    print(
        f"{name}: {len(passed)} of {len(releases)}, {kept:.2f}, {clusters:g}, {k:g}; "
        f"{dict(unfloored)}; {of_whole}"
    )
    return (
        len(passed) >= 0.8 * len(releases) and kept >= 0.4 and set(unfloored) == {"leak"} and of_whole >= 16
    )


def simulated_week(users: int, kind: str, seed: int) -> None:
    """Time the gate on a week in which every user is warm."""
    settings = Settings(min_days=1, min_checkins=1, seed=seed)
    days, tree = warm_days(list(simulate(users, 7, kind=kind, seed=seed)), settings), new_tree(settings)
    for _, of_date in days.by_date():
        tree.learn(of_date)
    frozen, started = tree.freeze(), time.process_time()
    release, audit = release_period(frozen, days, span(days), settings, None)
    outcome = f"{len(release.clusters)} clusters, kept {release.kept}" if release else audit.verdict
    print(f"{kind}, {users:,} users: {time.process_time() - started:.2f} CPU s; {outcome}", flush=True)


def warm_days(sources: list, settings: Settings) -> Days:
    days = encode(load(sources, settings, SECRET).visits, settings)
    return days[days.warm]


def span(days: Days) -> DateRange:
    return DateRange(int(days.date[0]), int(days.date[-1]))


if __name__ == "__main__":
    sys.exit(main())
