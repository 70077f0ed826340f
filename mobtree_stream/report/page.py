"""Puts the report together. It is given releases and audits, never days, so it cannot show a withheld sum."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import jinja2

from mobtree_stream.audit.result import Audit
from mobtree_stream.audit.verdict import LEAK_ABOVE, PASS_BELOW
from mobtree_stream.checkins.rejects import EXPLANATIONS
from mobtree_stream.release.labels import rank_name
from mobtree_stream.release.release import Cluster, Release
from mobtree_stream.report import pictures
from mobtree_stream.report.sentence import audits_of, standing, verdict_sentence

# These keep the page readable, and its size bounded, however long a namespace has run.
_RELEASES_DRAWN = 4
_PERIODS_COMPARED = 104
_ROUTINES_COMPARED = 40
_AUDITS_LISTED = 400


class _Series(NamedTuple):
    cluster: Cluster  # as last published
    shares: list[float]  # of each release's days; 0 where it was not published


def render_report(
    title: str, summary: Mapping[str, Any], releases: Sequence[Release], audits: Sequence[Audit]
) -> str:
    """The report as HTML. It is marked private if `summary["private"]` is true."""
    return environment().get_template("report.html").render(contents(title, summary, releases, audits))


def contents(
    title: str, summary: Mapping[str, Any], releases: Sequence[Release], audits: Sequence[Audit]
) -> dict[str, Any]:
    """The variables of report.html, and of any page that extends it."""
    releases = sorted(releases, key=lambda release: release.start)
    compared = releases[-_PERIODS_COMPARED:]
    counts, gate = audits_of(audits, "counts"), audits_of(audits, "release")
    return {
        "title": title,
        "summary": summary,
        "sentence": verdict_sentence(audits),
        "tone": _tone(counts, gate),
        "releases": releases,
        "drawn": releases[-_RELEASES_DRAWN:][::-1],
        "compared": compared,
        "series": _series(compared),
        "counts": counts,
        "gate": gate,
    }


def _tone(counts: list[Audit], gate: list[Audit]) -> str:
    """The verdict whose colour the sentence takes: green only if every audit passed."""
    if counts and standing(counts).verdict == "leak":
        return "leak"
    return (
        "no_leak_found" if {audit.verdict for audit in counts + gate} == {"no_leak_found"} else "inconclusive"
    )


def _series(releases: Sequence[Release]) -> list[_Series]:
    """The routines that hold the most days over all periods, the largest first."""
    found: dict[int, _Series] = {}
    for column, release in reversed(list(enumerate(releases))):
        days = release.days
        for cluster in release.clusters:
            row = found.setdefault(cluster.id, _Series(cluster, [0.0] * len(releases)))
            row.shares[column] = cluster.days / days
    return sorted(found.values(), key=lambda row: -sum(row.shares))[:_ROUTINES_COMPARED]


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


@cache
def environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        percent=_percent,
        words=lambda name: name.replace("_", " "),
        dates=lambda item: f"{item.start} to {item.end}",
        by_rank=lambda prototype: list(zip(*prototype, strict=True))[:-1],
        tally=lambda values: Counter(values).most_common(),
    )
    environment.globals.update(
        pictures=pictures,
        rank_name=rank_name,
        standing=standing,
        explanations={reason.name: text for reason, text in EXPLANATIONS.items()},
        LEAK_ABOVE=LEAK_ABOVE,
        PASS_BELOW=PASS_BELOW,
        AUDITS_LISTED=_AUDITS_LISTED,
    )
    return environment
