"""The docs say what the program does. `python -m tests.test_docs` prints the tables of docs/settings.md."""

import dataclasses
import os
import re
import subprocess
import sys
from itertools import groupby

import pytest

from mobtree_stream.settings import Settings, spelled
from streams.services import Services
from tests.live import MOBTREE, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.S)


def settings_tables():
    fields = [field for kind in (Settings, Services) for field in dataclasses.fields(kind)]
    for group, members in groupby(fields, lambda field: field.metadata["group"]):
        yield f"\n## {group.capitalize()}\n\n| Setting | Default | Values | Meaning |\n|---|---|---|---|\n"
        for field in members:
            meaning, _, default = field.metadata["help"].removesuffix("]").partition("  [default: ")
            within = field.metadata["within"]
            values = (
                f"{within[0]:,} to {within[1]:,}" if within else ", ".join(field.metadata["choices"] or ())
            )
            default = default if field.default is None else field.default
            yield f"| `{spelled(field.name)}` | {default} | {values} | {meaning} |\n"


def test_the_settings_page_lists_every_setting():
    assert (ROOT / "docs/settings.md").read_text().endswith("".join(settings_tables()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        headings = re.findall(r"^#+ (.*)", path.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
        ]


def test_the_readme_commands_run(tmp_path):
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    demo = subprocess.run(
        ["make", "-n", "-o", ".venv/core", "demo", "BIN=" + str(MOBTREE.parent), "--no-print-directory"],
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=True,
    )
    _make, *others = blocks("README.md", "sh")
    script = (
        "trap 'kill $(jobs -p) 2>/dev/null; deploy/services down services' EXIT\n"
        + demo.stdout
        + "".join(others)
    )
    env = os.environ | {"PATH": f"{MOBTREE.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-c", script.replace("\n", " || exit\n").replace("& || exit", "&")],
        cwd=tmp_path,
        env=env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Routines of") == done.stdout.count("Verdict:") == 2
    assert '"state":"firing"' in done.stdout
    assert (tmp_path / "out/demo/report.html").exists()


def test_the_analysts_python_runs():
    names = {}
    exec(*blocks("docs/analysts.md", "python"), names)
    assert names["labelled"]["leaf"].n_unique() == 16
    assert names["matrices"].shape[1:] == (48, 6)


if __name__ == "__main__":
    sys.stdout.writelines(settings_tables())
