"""The audit of a tree release: slot linking and the membership test, on any way to publish."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from mobtree_stream.arrays import gather_rows, run_starts
from mobtree_stream.audit.gaps import Gaps, Scores, estimate_gaps
from mobtree_stream.audit.release_audit_linking import ATTACKERS, Patterns
from mobtree_stream.audit.result import AttackerScore, Audit, Verdict
from mobtree_stream.audit.verdict import PASS_BELOW, judge
from mobtree_stream.dates import DateRange, to_date
from mobtree_stream.days.days import Days

FOLDS = 5
RARE_BELOW = 10
"""A day is rare if fewer users than this have its pattern, whatever k is."""

_MOST_SCORED = 4000
# Users without a rare day have nothing to recover and would only dilute the gap. They count, as 0, just to
# make up this number: else a population with hardly any rare day could never get a narrow enough interval.
_LEAST_SCORED = 100


class Publication(Protocol):
    """The rules under audit, for one batch of days."""

    @property
    def cluster(self) -> NDArray[np.int64]:
        """(days,) the cluster of each day."""

    def publish(self, included: NDArray[np.bool_] | None = None) -> NDArray[np.float64]:
        """(clusters, T, L + 2) the sums, in days, that all days or the `included` ones would give."""

    def shown_without_owner(self, probed: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """(entries,) for the `probed` days, whether the entry's cell is published without its user."""


class ReleaseAuditor:
    """Audits any number of ways to publish one period's days, each on the same folds and samples."""

    def __init__(self, days: Days, period: DateRange, seed: int) -> None:
        self._days, self._period, self._seed = days, period, [seed, period.start]
        self._patterns = Patterns(days)
        pseudonyms, self._owner = np.unique(days.user, return_inverse=True)  # (days,) each day's user
        self.users = len(pseudonyms)
        rare = _holders(self._patterns.of_days, self._owner) < RARE_BELOW
        rare_days = np.bincount(self._owner[rare], minlength=self.users)

        # Masks over the users: the sample of each test.
        lot = np.random.default_rng(self._seed).permutation(self.users)
        self._probed = lot < _MOST_SCORED
        turn = np.lexsort((lot, rare_days == 0)).argsort()
        self._linked = turn < np.clip(np.count_nonzero(rare_days), _LEAST_SCORED, _MOST_SCORED)

        self._fold = turn % FOLDS
        self._rare_days = rare_days
        self._targets = np.flatnonzero(rare & self._linked[self._owner])  # the days to recover

    def audit(self, publication: Publication, *, stop_early: bool = False) -> Audit:
        """With `stop_early`, the dearer linking is skipped if the membership test alone rules out a pass."""
        sums = publication.publish()
        membership = self._membership_scores(publication, sums)
        if stop_early:
            unscored = np.empty((0, self.users))
            overall, _ = self._gaps(unscored, unscored, *membership)
            if overall.membership and overall.membership.high >= PASS_BELOW:
                return self._result(overall, *judge(overall), {})
        overall, exposed = self._gaps(*self._recovery_scores(publication), *membership)
        verdict, reason = judge(overall)
        if verdict != "leak" and judge(exposed)[0] == "leak":
            overall, (verdict, reason) = exposed, judge(exposed)
            reason += " These are the figures of the users who have a rare day."
        accuracy = self._recovered(sums)[:, self._linked].mean(axis=1).round(3).tolist()
        attackers = {name: AttackerScore(value) for name, value in zip(ATTACKERS, accuracy, strict=True)}
        return self._result(overall, verdict, reason, attackers)

    def _gaps(self, *scores: NDArray[np.float64]) -> list[Gaps]:
        """The gaps of everybody, and of those with a rare day, whom a large crowd would hide."""
        scored = self._probed | self._linked
        return estimate_gaps(
            Scores(*(side[..., scored] for side in scores)),
            np.random.default_rng([*self._seed, 1]),
            [np.arange(scored.sum()), np.flatnonzero(self._rare_days[scored])],
        )

    def _result(
        self, gaps: Gaps, verdict: Verdict, reason: str, attackers: dict[str, AttackerScore]
    ) -> Audit:
        return Audit(
            subject="release",
            start=to_date(self._period.start),
            end=to_date(self._period.end),
            users=self.users,
            verdict=verdict,
            reason=reason,
            recovery_gap=gaps.recovery,
            membership_gap=gaps.membership,
            attackers=attackers,
        )

    def _recovery_scores(self, publication: Publication) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(attackers, users) twice: the share of a user's rare days that is recovered, when in and out.

        "In" is the mean over the copies that hold the user. The whole release would not be a fair match for a
        copy: with a quarter more users, more of its cells reach the floor, whoever those users are.
        """
        inside, outside = np.zeros((2, len(ATTACKERS), self.users))
        for fold in range(FOLDS if len(self._targets) else 0):
            left_out = self._fold == fold
            scores = self._recovered(publication.publish(~left_out[self._owner]))
            inside += scores * ~left_out / (FOLDS - 1)
            outside += scores * left_out
        return np.where(self._linked, inside, np.nan), np.where(self._linked, outside, np.nan)

    def _recovered(self, sums: NDArray[np.float64]) -> NDArray[np.float64]:
        """(attackers, users) the share of each user's rare days that linking the sums gives exactly."""
        wanted, owner = self._patterns.of_days[self._targets], self._owner[self._targets]
        found = [np.isin(wanted, tracks) for tracks in self._patterns.linked_from(sums)]
        hits = np.array([np.bincount(owner[hit], minlength=self.users) for hit in found], np.float64)
        return hits / np.maximum(self._rare_days, 1)

    def _membership_scores(
        self, publication: Publication, sums: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(users,) twice: the share of a user's cells that is published, with and without that user."""
        days, probed = self._days, self._probed[self._owner]
        rows = np.flatnonzero(probed)
        starts, entries = gather_rows(days.starts, rows)
        day = np.repeat(rows, np.diff(starts))
        cell = publication.cluster[day] * days.width + days.column[entries]
        _, distinct = np.unique(self._owner[day] * (len(sums) * days.width) + cell, return_index=True)
        owner = self._owner[day[distinct]]
        cells = np.where(self._probed, np.bincount(owner, minlength=self.users), np.nan)
        inside = sums[:, :, :-1].reshape(-1)[cell[distinct]] > 0
        outside = publication.shown_without_owner(probed)[entries[distinct]]
        return np.bincount(owner, inside, self.users) / cells, np.bincount(owner, outside, self.users) / cells


def _holders(pattern: NDArray[np.uint64], owner: NDArray[np.int64]) -> NDArray[np.int64]:
    """(days,) how many distinct users have a day of the same pattern."""
    order = np.lexsort((owner, pattern))
    of_pattern, of_pair = run_starts(pattern[order]), run_starts(pattern[order], owner[order])
    holders = np.empty(len(pattern), np.int64)
    holders[order] = np.repeat(np.diff(np.searchsorted(of_pair, of_pattern)), np.diff(of_pattern))
    return holders
