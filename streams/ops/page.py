"""The live page: the report's sections, below the alerts and the state of the pipeline."""

import time
from functools import cache

import jinja2
import msgspec

from mobtree_stream.audit.result import Audit
from mobtree_stream.release.release import Release
from mobtree_stream.report import page as report
from streams.ops.incidents import incidents
from streams.ops.view import View

_ENDED_LISTED = 20


def render_page(namespace: str, view: View, have: str | None = None) -> str:
    """If the browser `have`s this edition of the releases and audits, their sections are left out."""
    whole = have != view.edition
    releases = [msgspec.json.decode(entry.value, type=Release) for entry in view.releases if whole]
    audits = [msgspec.json.decode(entry.value, type=Audit) for entry in view.audits if whole]
    ended = sorted(
        ((when, incident) for incident in incidents(view.alerts) if (when := incident.ended(view.at))),
        key=lambda pair: -pair[0],
    )
    return _template().render(
        report.contents(namespace, view.status, releases, audits),
        view=view,
        whole=whole,
        ended=ended[:_ENDED_LISTED],
        clock=lambda seconds: time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(seconds)),
    )


@cache
def _template() -> jinja2.Template:
    reports = report.environment()
    assert reports.loader
    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(__package__, "."), reports.loader])
    return reports.overlay(loader=loader).get_template("ops.html")
