"""The figures of docs/evaluation.md and docs/trees.md.

    python -m benchmarks.trees DATA [quality] [expiry] [sizes] [speed]

DATA holds the four check-in sets named in SETS, as NAME.csv.gz. The exit code is 1 if a target is missed.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_limits

from mobtree_stream.checkins.pseudonyms import secret_from_seed
from mobtree_stream.days.days import Days
from mobtree_stream.evaluate import evaluate
from mobtree_stream.evaluate.metrics import measure
from mobtree_stream.evaluate.models import fit_model, to_matrix
from mobtree_stream.evaluate.protocol import Parts, encode_parts, split_visits
from mobtree_stream.settings import Settings
from mobtree_stream.simulate import simulate
from mobtree_stream.tree import new_tree
from mobtree_stream.tree.routing import squared_errors
from tests.loading import Loaded, load

SETS = {"brightkite_600": 4, "gowalla_1000": 3, "weeplaces_trips": 2, "foursquare_nyc": 6}  # the paper's L
CITIES = {"simulated, sparse": (100_000, 14, "checkins"), "simulated, dense": (10_000, 14, "dense")}
SEEDS = range(5)  # each also sets the secret, which breaks ties of rank
REPEATS = 7

Checks = Iterator[tuple[str, bool]]
Fitted = tuple[np.ndarray, np.ndarray]  # the prototypes, and the one of each test day


def main() -> int:
    parts = {"quality": quality, "expiry": expiry, "sizes": sizes, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help="default: all")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")
    with threadpool_limits(1):
        checks = [check for name in arguments.parts or parts for check in parts[name](arguments.data)]
    print()
    for claim, holds in checks:
        print("met   " if holds else "MISSED", claim)
    return not all(holds for _, holds in checks)


def quality(data: Path) -> Checks:
    """All models at 32 leaves, as means over the seeds; k_min is the lowest of them."""
    heading("Data, L", "Model", "leaves", "k_min", "k_median", "l2_day", "l2_slot", "kl", "rho")
    errors, links = [], {}
    for name, max_rank in SETS.items():
        runs = []
        for seed in SEEDS:
            settings = Settings(max_rank=max_rank, split_users=100, seed=seed)
            loaded = read(data, name, settings)
            runs.append(evaluate(loaded.visits, settings, sightings=loaded.sightings))
        for model in runs[0].models:
            found = [run.models[model] for run in runs]
            row(
                f"{name}, {max_rank}",
                model,
                min(metrics.leaves for metrics in found),
                min(metrics.k_min for metrics in found),
                round(mean(found, "k_median")),
                *(mean(found, field) for field in ("l2_day", "l2_slot", "kl", "rho")),
            )
        pairs = [(run.models["adaptive"].l2_day, run.models["kmeans"].l2_day) for run in runs]
        errors += pairs
        links[name] = runs
        worst = max(ours / theirs for ours, theirs in pairs)
        yield f"{name}: adaptive l2_day is at most 1.02 of k-means' ({worst:.3f})", worst <= 1.02
        k_min = min(run.models["adaptive"].k_min for run in runs)
        yield f"{name}: adaptive k_min is 40 or more ({k_min})", k_min >= 40
        used = min(run.models["fixed"].leaves for run in runs)
        yield f"{name}: the fixed tree uses 24 or more leaves ({used})", used >= 24
    ours, theirs = np.mean(errors, axis=0)
    yield f"mean l2_day is no higher than k-means' ({ours:.3f}, {theirs:.3f})", ours <= theirs

    heading("Data", "Users", "Train days", "Test days", "Raw", "Encoded", "Cluster", "Chance")
    for name, runs in links.items():
        rates = (
            mean([run.linkability for run in runs], kind) for kind in ("raw", "encoded", "cluster", "chance")
        )
        row(name, runs[0].users, runs[0].train_days, runs[0].test_days, *(f"{rate:.2%}" for rate in rates))


def expiry(data: Path) -> Checks:
    """The adaptive tree of `quality`, but with the worker's default `expire_days`, which `evaluate` lifts."""
    heading("Data, L", "leaves", "k_min", "l2_day", "Worst share of k-means' l2_day")
    for name, max_rank in SETS.items():
        found, shares = [], []
        for seed in SEEDS:
            settings = Settings(max_rank=max_rank, split_users=100, seed=seed)
            parts = split(read(data, name, settings), settings)
            found.append(measure(new_tree(settings).partial_fit(parts.train).freeze(), parts.test))
            kmeans = measure(fit_model("kmeans", parts.train, settings), parts.test)
            shares.append(found[-1].l2_day / kmeans.l2_day)
        leaves, k_min = min(metrics.leaves for metrics in found), min(metrics.k_min for metrics in found)
        row(f"{name}, {max_rank}", leaves, k_min, mean(found, "l2_day"), max(shares))
        claim = f"{name}, with expiry: at most 1.02 of k-means' l2_day ({max(shares):.3f}), k_min 40 or more"
        yield claim, max(shares) <= 1.02 and k_min >= 40


def sizes(data: Path) -> Checks:
    """l2_day of the fixed tree by depth, and of the adaptive tree with 256 leaves."""
    heading(
        "Data, L", "One mean", "Fixed, depth 3", "Fixed, depth 4", "Fixed, depth 5", "Adaptive, 256 leaves"
    )
    for name, max_rank in SETS.items():
        runs = []
        for seed in SEEDS:
            settings = Settings(max_rank=max_rank, max_leaves=256, seed=seed)
            parts = split(read(data, name, settings), settings)
            fits = [("mean", 5), ("fixed", 3), ("fixed", 4), ("fixed", 5), ("adaptive", 5)]
            models = [fit_model(model, parts.train, replace(settings, depth=depth)) for model, depth in fits]
            runs.append([measure(model, parts.test).l2_day for model in models])
        errors = np.array(runs)
        row(f"{name}, {max_rank}", *errors.mean(axis=0))
        yield f"{name}: the fixed tree's error falls from depth 3 to 5", (np.diff(errors[:, 1:4]) < 0).all()
        if name != "weeplaces_trips":  # its days hold too many check-ins for 256 patterns to cover
            share = (errors[:, 4] / errors[:, 0]).max()
            yield f"{name}: 256 leaves have under half the error of one mean ({share:.2f})", share < 0.5


def speed(data: Path) -> Checks:
    """CPU time to learn the training days and route all days, against MiniBatchKMeans on sparse rows."""
    heading(
        "Data", "Days", "Learning", "Tree, ms", "MiniBatchKMeans, ms", "Ratio", "Tree, l2_day", "Its l2_day"
    )
    for name in (*SETS, *CITIES):
        settings = Settings(max_rank=SETS.get(name, 4))
        if name in SETS:
            loaded = read(data, name, settings)
        else:
            users, dates, kind = CITIES[name]
            loaded = load(list(simulate(users, dates, kind=kind)), settings, secret_from_seed(0))
        parts = split(loaded, settings)
        for way, contestants in _Race(parts, settings).ways().items():
            times, errors = _alternate(contestants, parts.test)
            ratio = statistics.median(times[1]) / statistics.median(times[0])
            spans = (f"{statistics.median(ms):.0f} ({min(ms):.0f}-{max(ms):.0f})" for ms in times)
            row(name, f"{len(parts.train) + len(parts.test):,}", way, *spans, f"{ratio:.1f}", *errors)
            claim = f"{name}, {way}: twice as fast ({ratio:.1f}) at no higher error"
            yield claim, ratio >= 2 and errors[0] <= errors[1]


class _Race:
    """Each side gets its input ready-made: `Days` for the tree, and float32 CSR for scikit-learn."""

    def __init__(self, parts: Parts, settings: Settings) -> None:
        self.parts, self.settings = parts, settings
        self.dates = [days for _, days in parts.train.by_date()]
        # MiniBatchKMeans refuses a first batch with fewer rows than clusters.
        first = int(np.searchsorted(np.cumsum([len(days) for days in self.dates]), settings.max_leaves)) + 1
        self.batches = [matrix(days) for days in (Days.join(self.dates[:first]), *self.dates[first:])]
        self.train, self.test = matrix(parts.train), matrix(parts.test)

    def ways(self) -> dict[str, list[Callable[[int], Fitted]]]:
        return {
            "date by date": [lambda seed: self.tree(seed, True), lambda seed: self.kmeans(seed, True)],
            "at once": [lambda seed: self.tree(seed, False), lambda seed: self.kmeans(seed, False)],
        }

    def tree(self, seed: int, by_date: bool) -> Fitted:
        tree = new_tree(replace(self.settings, seed=seed))
        if by_date:
            for days in self.dates:
                tree.learn(days)
        else:
            tree.fit(self.parts.train)
        frozen = tree.freeze()
        frozen.route(self.parts.train)
        return frozen.weights, frozen.route(self.parts.test)

    def kmeans(self, seed: int, by_date: bool) -> Fitted:
        model = MiniBatchKMeans(self.settings.max_leaves, compute_labels=False, random_state=seed)
        if by_date:
            for batch in self.batches:
                model.partial_fit(batch)
        else:
            model.fit(self.train)
        model.predict(self.train)
        return model.cluster_centers_, model.predict(self.test)


def _alternate(
    contestants: list[Callable[[int], Fitted]], test: Days
) -> tuple[list[list[float]], np.ndarray]:
    """Each side's milliseconds and mean l2_day over seeded runs, after one that loads compiled code."""
    times, errors = [[], []], [[], []]
    for seed in range(REPEATS + 1):
        for side, contestant in enumerate(contestants):
            start = time.process_time()
            weights, leaf = contestant(seed)
            times[side].append(1000 * (time.process_time() - start))
            errors[side].append(np.sqrt(squared_errors(test, weights, leaf.astype(np.int64))).mean())
    return [ms[1:] for ms in times], np.mean(errors, axis=1)


def read(data: Path, name: str, settings: Settings) -> Loaded:
    return load([data / f"{name}.csv.gz"], settings, secret_from_seed(settings.seed))


def split(loaded: Loaded, settings: Settings) -> Parts:
    return encode_parts(*split_visits(loaded.visits, settings), settings)


def matrix(days: Days):
    return to_matrix(days).astype(np.float32)


def mean(results: list, field: str) -> float | str:
    values = [getattr(result, field) for result in results]
    return "-" if None in values else statistics.fmean(values)


def heading(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


if __name__ == "__main__":
    sys.exit(main())
