"""The counts audit: its attackers, its calibration, its advice and its speed.

python -m benchmarks.audits DATA_FOLDER [--only PART...] [--users 100000]

DATA_FOLDER holds yjmob_week.csv.gz (Yabe et al., 2024) and foursquare_nyc.csv.gz (Yang, Zhang, Zheng and Yu,
2015). Times are CPU seconds. The exit code is 1 if a target is missed.
"""

import argparse
import multiprocessing
import sys
import time
from collections import Counter
from functools import cache
from pathlib import Path
from statistics import median

import msgspec
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mobtree_stream.audit.advice import advise
from mobtree_stream.audit.attackers import ATTACKERS, EXACT_STEP
from mobtree_stream.audit.comparison import ALWAYS_COMPARED, attack, conclude, membership
from mobtree_stream.audit.counts import count, rules_of
from mobtree_stream.audit.counts_audit import audit_counts
from mobtree_stream.audit.linking import ABSENT, link_step
from mobtree_stream.audit.paths import trace
from mobtree_stream.audit.sample import draw_sample
from mobtree_stream.dates import DateRange, block_of
from mobtree_stream.settings import Settings
from mobtree_stream.simulate import simulate
from tests.loading import load

SECRET = b"the audits' benchmark, no secret"
CARRY = Settings(fill="carry")
CITY_RADIUS_KM = 31.0  # about 4,000 cells at resolution 8


def main() -> int:
    parts = {part.__name__: part for part in (attackers, leaks, quiet, advice, windows, step, city)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--users", type=int, default=100_000, help="of the part `city`")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    audit_counts(*simulated(20), Settings())  # loads the compiled loops
    missed = []
    for name in options.only:
        print(f"\n{name}: {parts[name].__doc__}")
        if not parts[name](options):
            missed.append(name)
    print(f"\nMISSED: {', '.join(missed)}" if missed else "\nAll targets met.")
    return 1 if missed else 0


def attackers(options) -> bool:
    """yjmob_week with gaps carried forward. Target: the best is 1.3 times as accurate as xu and dsilva."""
    scores = report("raw", *yjmob(options.data), CARRY).attackers
    for name, score in scores.items():
        print(
            f"  {name:9} accuracy {score.accuracy:.3f}, error {score.error_km} km, uniqueness {score.uniqueness}"
        )
    best = max(score.accuracy for score in scores.values())
    ratios = [best / scores[name].accuracy for name in ("xu", "dsilva")]
    print("  best: {:.2f} times xu, {:.2f} times dsilva".format(*ratios))
    return min(ratios) >= 1.3


def leaks(options) -> bool:
    """Target: a leak in each case but resolution 1; the rural one found by its band alone."""
    week = yjmob(options.data)
    audits = [
        report("yjmob_week", *week, Settings()),
        report("yjmob_week, carried, noise 1", *week, Settings(fill="carry", noise=1)),
        report("yjmob_week, noise 1", *week, Settings(noise=1)),
        rural := report("rural 2%", *simulated(5000, rural_share=0.02, radius_km=2), Settings(resolution=6)),
    ]
    for band in rural.bands:
        print(f"    band {band.name}, {band.users} users: {band.recovery_gap}, {band.membership_gap}")
    only_rural = max(rural.recovery_gap.high, rural.membership_gap.high) < 0.05
    coarse = report("yjmob_week, resolution 1", *week, Settings(resolution=1))
    return all(a.verdict == "leak" for a in audits) and only_rural and coarse.verdict == "no_leak_found"


def quiet(options) -> bool:
    """40 seeded runs each. Targets: at most 1 leak on other people's counts, and no pass for 20 users."""
    sightings, window = yjmob(options.data)
    paths, users = trace(sightings, window, 30, rules_of(CARRY)), np.unique(sightings["user"])
    findings = [other_people(paths, np.random.default_rng(seed)) for seed in range(40)]
    others, few = Counter(finding.verdict for finding in findings), Counter()
    gaps = np.mean([[gap.value for gap in finding.gaps] for finding in findings], axis=0)
    print(f"  other people: {dict(others)}; mean recovery_gap {gaps[0]:.3f}, membership_gap {gaps[1]:.3f}")
    for seed in range(40):
        chosen = np.isin(sightings["user"], np.random.default_rng(seed).choice(users, 20, replace=False))
        settings = Settings(seed=seed, min_count=(1, 2, 5, 10)[seed % 4])
        few[audit_counts(sightings[chosen], window, settings).verdict] += 1
    print(f"  20 users, minimum counts of 1 to 10: {dict(few)}")
    return others["leak"] <= 1 and not few["no_leak_found"]


def other_people(paths, rng):
    """A third of the users are scored; the counts called "in" and "out" are of the other two thirds."""
    scored, *others = (paths.take(third) for third in np.array_split(rng.permutation(len(paths)), 3))
    sample, counts = draw_sample(scored, rng), [count(third) for third in others]
    inside, outside = (attack(sample, each, ALWAYS_COMPARED, rng, measured=False).shares for each in counts)
    recovered = np.array(list(inside.values())), np.array(list(outside.values()))
    member = membership(sample.users, *(each.at(sample.users.points) for each in counts), rules_of(CARRY))
    return conclude(sample, recovered, member, rng)


def advice(options) -> bool:
    """yjmob_week. Target: every advised set of rules passes audits with three other seeds."""
    met = True
    for settings in (Settings(), CARRY):
        found, seconds = timed(advise, *yjmob(options.data), settings)
        print(f"  fill {settings.fill}: {len(found)} found in {seconds:.1f} s")
        met &= bool(found)
        for item in found:
            rules = msgspec.structs.asdict(item.rules)
            week = yjmob(options.data, item.rules.slot_minutes)
            verdicts = Counter(
                audit_counts(*week, Settings(seed=seed, **rules)).verdict for seed in (1, 2, 3)
            )
            print(f"    {item.rules}: error {item.error:.3f}, {dict(verdicts)}")
            met &= set(verdicts) == {"no_leak_found"}
    return met


def windows(options) -> bool:
    """The audit of each week of foursquare_nyc, of all users and of 3. Target: a median under 1 s."""
    sightings = load([options.data / "foursquare_nyc.csv.gz"], Settings(), SECRET).sightings
    whole, tiny = [], []
    for week in sorted({block_of(date, 7) for date in np.unique(sightings["date"]).tolist()}):
        of_week = sightings[(sightings["date"] >= week.start) & (sightings["date"] <= week.end)]
        of_three = of_week[np.isin(of_week["user"], np.unique(of_week["user"])[:3])]
        whole.append(timed(audit_counts, of_week, week, Settings())[1])
        tiny.append(timed(audit_counts, of_three, week, Settings())[1])
    print(
        f"  {len(whole)} weeks: median {median(whole):.3f} s, most {max(whole):.3f} s; 3 users {median(tiny):.4f} s"
    )
    return median(whole) < 1


def step(options) -> bool:
    """The busiest step of a simulated day of 10,000 users. Target: 200 times SciPy's speed, at equal cost."""
    dense, grouped, same = step_times()
    print(f"  SciPy {dense:.2f} s, grouped {grouped:.4f} s: {dense / grouped:.0f} times; equal cost: {same}")
    return same and dense / grouped >= 200


@cache
def step_times() -> tuple[float, float, bool]:
    """Both sides start from cells and coordinates, so both times include their distances."""
    paths = trace(
        *simulated(10_000, days=1, kind="dense", radius_km=CITY_RADIUS_KM), 30, rules_of(Settings())
    )
    cells, xyz = (paths.points % paths.grid.cells).reshape(len(paths), -1).T.copy(), paths.grid.xyz
    slot = (cells[1:] != cells[:-1]).sum(axis=1).argmax()
    last, seats = cells[slot], np.sort(cells[slot + 1])
    print(
        f"  {paths.grid.cells:,} cells; {np.mean(last != cells[slot + 1]):.0%} of the users move in the step"
    )
    arguments = (
        last,
        last,
        np.full(len(xyz), ABSENT),
        *np.unique(seats, return_counts=True),
        xyz,
        EXACT_STEP,
    )
    runs = [timed(link_step, *arguments) for _ in range(5)]
    (_, columns), dense = timed(lambda: linear_sum_assignment(cdist(xyz[last], xyz[seats])))
    ours, theirs = (
        np.linalg.norm(xyz[last] - xyz[now], axis=1).sum() for now in (runs[0][0], seats[columns])
    )
    return dense, median(seconds for _, seconds in runs), bool(np.isclose(ours, theirs, rtol=1e-9))


def city(options) -> bool:
    """A dense simulated week. Target: `dwell` takes less than five of SciPy's steps, and under 2 GB."""
    sightings, window = simulated(options.users, kind="dense", radius_km=CITY_RADIUS_KM)
    counts = count(trace(sightings, window, 30, rules_of(Settings())))
    with multiprocessing.get_context("spawn").Pool(1) as alone:
        seconds, peak = alone.apply(dwell_alone, (counts,))
    limit = 5 * step_times()[0]
    print(
        f"  dwell, {options.users:,} users, {counts.grid.cells:,} cells: {seconds:.1f} s of {limit:.1f}, {peak:.2f} GB"
    )
    audit = report("the whole audit", sightings, window, Settings())
    print(
        f"  peak with the sightings {peak_gb():.1f} GB;",
        {name: s.accuracy for name, s in audit.attackers.items()},
    )
    return seconds < limit and peak < 2


def dwell_alone(counts) -> tuple[float, float]:
    return timed(ATTACKERS["dwell"], counts, np.random.default_rng(0))[1], peak_gb()


def peak_gb() -> float:
    """Of this process alone, on Linux. `getrusage` would include the parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def report(name, sightings, window, settings):
    audit, seconds = timed(audit_counts, sightings, window, settings)
    gaps = f"recovery_gap {audit.recovery_gap}, membership_gap {audit.membership_gap}"
    print(f"  {name}: {audit.verdict}, {gaps}, {seconds:.1f} s")
    return audit


@cache
def yjmob(folder: Path, slot_minutes: int = 30):
    return with_window(
        load([folder / "yjmob_week.csv.gz"], Settings(slot_minutes=slot_minutes), SECRET).sightings
    )


def simulated(users: int, days: int = 7, **options):
    dates = [load([frame], Settings(), SECRET).sightings for frame in simulate(users, days, **options)]
    return with_window(np.concatenate(dates))


def with_window(sightings):
    return sightings, DateRange(int(sightings["date"].min()), int(sightings["date"].max()))


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


if __name__ == "__main__":
    sys.exit(main())
