import copy
import re
from html.parser import HTMLParser

import pytest

from mobtree_stream.report import render_report, verdict_sentence
from mobtree_stream.report.pictures import GapAxis, dendrogram
from tests.release.made_up import crowd, days_of, floored, tree_of
from tests.report.made_up import SUMMARY, audit_of, weekly_releases


class Page(HTMLParser):
    def __init__(self, *, title="City", summary=SUMMARY, releases=(), audits=()):
        super().__init__()
        self.tags, self.text, self.html = [], "", render_report(title, summary, releases, audits)
        self.feed(self.html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def all(self, name):
        return [attrs for tag, attrs in self.tags if tag == name]


def test_the_report_has_the_verdict_the_routines_the_gaps_and_the_events():
    [release], audit = weekly_releases(1), audit_of("leak")
    page = Page(releases=[release], audits=[audit])
    assert len(page.all("article")) == len(release.clusters) == 2
    wanted = [verdict_sentence([audit]), str(audit.recovery_gap), str(audit.advice[0].rules), "12,345"]
    for text in [*wanted, "probably swapped", *(cluster.label for cluster in release.clusters)]:
        assert text in page.text
    assert "safe" not in page.text.lower()


def test_the_report_needs_no_script_or_network_and_its_links_lead_somewhere():
    page = Page(releases=weekly_releases(5), audits=[audit_of("leak"), audit_of("no_leak_found", 1)])
    assert not page.all("script")
    assert not re.search(r"https?:|url\(|@import|src=", page.html)
    ids = [attrs["id"] for _, attrs in page.tags if "id" in attrs]
    assert len(ids) == len(set(ids))
    assert {link["href"] for link in page.all("a")} <= {f"#{name}" for name in ids}


@pytest.mark.parametrize("text", ["<script>alert(1)</script>", '"><script>', "{{ 1 + 1 }}", "=1+1"])
def test_users_text_stays_text(text):
    releases, audit = weekly_releases(2), audit_of("leak")
    releases[1].clusters[0].label = audit.reason = text
    page = Page(title=text, summary={**SUMMARY, "rejects": {text: 1}}, releases=releases, audits=[audit])
    assert not page.all("script")
    assert page.text.count(text) >= 6


def test_what_the_floor_withheld_leaves_no_trace():
    def html(thin_cell, thin_day):
        rows = (
            crowd(range(10), (0, 0)) + crowd(range(10, 28), (1, 0)) + crowd([28, 29], thin_cell, day=thin_day)
        )
        return Page(releases=[floored(tree_of((0, 0)), days_of(rows), k=10)]).html

    assert html((2, 1), 5) == html((3, 2), 6)
    assert "weekend share withheld" in html((2, 1), 5)


def test_only_a_private_summary_marks_the_report():
    assert "Private: do not publish" in Page(summary={**SUMMARY, "private": True}).text
    assert "Private" not in Page().text


def test_without_a_release_the_report_says_why():
    page = Page(audits=[audit_of("inconclusive", subject="release")])
    assert "There is no release. The reason for inconclusive." in page.text
    assert "No period has ended" in Page().text


def test_an_old_release_does_not_pass_for_that_of_a_withheld_period():
    page = Page(releases=weekly_releases(1), audits=[audit_of("leak", 7, "release")])
    assert "There is none for 2024-03-11 to 2024-03-17" in page.text


def test_a_long_history_is_shown_in_a_page_of_bounded_size():
    releases = weekly_releases(50)
    audits = [audit_of(("leak", "not_assessed", "no_leak_found")[day % 3], day) for day in range(1200)]
    untouched = copy.deepcopy(releases)
    page = Page(releases=releases[::-1], audits=audits[:400])
    assert releases == untouched
    assert page.text.index(f"Routines of {releases[-1].start}") < page.text.index("Change over periods The")
    assert "All 400 audits: 134 leak 133 not assessed 133 no leak found" in page.text
    assert "Was part of #" in page.text
    assert len(page.html) < 300_000
    assert len(Page(releases=releases, audits=audits).html) < 1.02 * len(page.html)


@pytest.mark.parametrize(
    ("verdicts", "tone"),
    [
        ([], "inconclusive"),
        (["no_leak_found"], "no_leak_found"),
        (["no_leak_found", "not_assessed"], "inconclusive"),
        (["leak", "not_assessed"], "leak"),
    ],
)
def test_the_verdict_is_green_only_if_every_audit_passed(verdicts, tone):
    page = Page(audits=[audit_of(verdict, day) for day, verdict in enumerate(verdicts)])
    assert {"id": "verdict", "class": tone} in page.all("p")


def test_the_dendrogram_joins_each_fork_midway_between_its_children():
    assert dendrogram(["L", "RL", "RR"]) == "M1 1.5H0.667V2.5H1M1 0.5H0.333V2H0.667M0 1.25H0.333"
    assert dendrogram([""]) == "M0 0.5H1"


def test_the_axis_holds_the_gaps_and_both_limits():
    axis = GapAxis.holding([audit_of("leak").recovery_gap, None])
    assert (axis.top, axis.along(0.1), axis.up(0.1), axis.along(-0.1)) == (0.4, "25.0%", "75.0%", "0.0%")
    assert GapAxis.holding([]).top == 0.2
