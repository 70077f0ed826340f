"""The search for the least damaging rules under which counts pass the audit."""

import heapq
from collections.abc import Iterator
from functools import lru_cache
from itertools import count as serial_numbers
from itertools import islice, pairwise

import numpy as np
from msgspec.structs import replace

from mobtree_stream.audit.attackers import ATTACKERS
from mobtree_stream.audit.comparison import ALWAYS_COMPARED, Finding, conclude
from mobtree_stream.audit.counts import Counts, count, publish, rules_of
from mobtree_stream.audit.counts_audit import membership_under, seeded, try_rules
from mobtree_stream.audit.damage import Damage
from mobtree_stream.audit.paths import Paths, located, trace
from mobtree_stream.audit.result import Advice, Rules
from mobtree_stream.audit.sample import draw_sample
from mobtree_stream.audit.verdict import LEAK_ABOVE, PASS_BELOW
from mobtree_stream.checkins.records import Sightings
from mobtree_stream.dates import DateRange
from mobtree_stream.settings import Settings

_SLOT_MINUTES = (60, 120, 360, 1440)
_MIN_COUNTS = (1, 2, 5, 10, 20, 50, 100)
_NOISES = (0.0, 1.0, 3.0, 10.0)
_MOST_ADVISED, _MOST_ATTACKED = 3, 12
_USELESS_ERROR = 0.95
# Rules that only just pass would fail under another seed, or next week.
_MARGIN = 0.01


def advise(
    sightings: Sightings, window: DateRange, settings: Settings, *, keep_slots: bool = False
) -> list[Advice]:
    """Up to three sets of rules that pass, least damaging first; none if too few users can show a pass.

    Cells and slots are those of `settings` or coarser, and `fill` is kept. Rules are attacked on one split of
    the users and confirmed on a fresh one, with fresh noise. Rules that only tighten better ones are left out.
    """
    sightings = located(sightings, window)
    if not len(sightings):
        return []
    search, confirmation = seeded(settings, window, purpose=1), seeded(settings, window, purpose=2)
    advice: list[Advice] = []
    attacked = 0
    for error, rules, paths in _candidates(sightings, window, settings, search, keep_slots):
        if any(_tightens(rules, better.rules) for better in advice):
            continue
        attacked += 1
        if _passes(try_rules(paths, rules, ALWAYS_COMPARED, search)[0]):
            confirmed = try_rules(paths, rules, ATTACKERS, confirmation)[0]
            if _passes(confirmed) and confirmed.gaps.recovery and confirmed.gaps.membership:
                advice.append(Advice(rules, error, confirmed.gaps.recovery, confirmed.gaps.membership))
        if len(advice) == _MOST_ADVISED or (advice and attacked >= _MOST_ATTACKED):
            break
    return sorted(advice, key=lambda item: item.error)


def _candidates(
    sightings: Sightings, window: DateRange, settings: Settings, rng: np.random.Generator, keep_slots: bool
) -> Iterator[tuple[float, Rules, Paths]]:
    """Rules that pass the membership test, which is cheap, in order of error.

    A grid's error without noise or suppression is about the least that it or a coarser grid can have, so a grid
    is traced only when nothing less damaging is left to try.
    """
    finest = replace(rules_of(settings), min_count=1, noise=0.0)
    lengths = sorted({m for m in (finest.slot_minutes, *_SLOT_MINUTES) if m % finest.slot_minutes == 0})
    longer = {} if keep_slots else dict(pairwise(lengths))
    damage: Damage | None = None
    tie = serial_numbers()
    queue: list[tuple[float, int, Rules, bool]] = [(0.0, next(tie), finest, False)]
    queued = {finest}
    traced = lru_cache(maxsize=1)(lambda grid: trace(sightings, window, settings.slot_minutes, grid))
    while queue and queue[0][0] < _USELESS_ERROR:
        error, _, rules, screened = heapq.heappop(queue)
        paths = traced(replace(rules, min_count=1, noise=0.0))
        if screened:
            yield error, rules, paths
            continue
        exact = count(paths)
        damage, total = damage or Damage(exact, finest), int(exact.heads.sum())
        for passing in _screened(paths, exact, rules, rng):
            heapq.heappush(
                queue, (damage.of(publish(exact, passing, rng), total, passing), next(tie), passing, True)
            )
        least = damage.of(exact, total, rules)
        for coarser in (
            replace(rules, resolution=max(rules.resolution - 1, 0)),
            replace(rules, slot_minutes=longer.get(rules.slot_minutes, rules.slot_minutes)),
        ):
            if coarser not in queued:
                queued.add(coarser)
                heapq.heappush(queue, (least, next(tie), coarser, False))


def _screened(paths: Paths, exact: Counts, grid: Rules, rng: np.random.Generator) -> Iterator[Rules]:
    """For each level of noise, the lowest two minimum counts that pass the membership test."""
    sample = draw_sample(paths, rng)
    unattacked = np.zeros((1, len(sample.users)))
    heads = exact.at(sample.users.points)

    def passes(rules: Rules) -> bool:
        member = membership_under(rules, sample.users, heads, rng)
        return _passes(conclude(sample, (unattacked, unattacked), member, rng))

    for noise in _NOISES:
        options = (
            replace(grid, noise=noise, min_count=least) for least in _MIN_COUNTS if least <= exact.heads.max()
        )
        yield from islice(filter(passes, options), 2)


def _passes(finding: Finding) -> bool:
    of_bands = [gap for band in finding.bands for gap in (band.recovery_gap, band.membership_gap)]
    return all(gap and gap.high < PASS_BELOW - _MARGIN for gap in finding.gaps) and all(
        gap.low < LEAK_ABOVE - _MARGIN for gap in (*finding.gaps, *of_bands) if gap
    )


def _tightens(rules: Rules, other: Rules) -> bool:
    return (
        rules.resolution <= other.resolution
        and rules.slot_minutes >= other.slot_minutes
        and rules.min_count >= other.min_count
        and rules.noise >= other.noise
    )
