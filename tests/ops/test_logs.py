import json
import re
import subprocess
import sys

import pytest

SCRIPT = """
import logging, sys
from streams import logs
logs.set_up(sys.argv[1])
logging.getLogger("faust.app").error("noise")
try:
    raise ValueError("an event's" + " content")
except ValueError:
    logging.getLogger("streams.x").exception("a %s", "first\\nsecond\\x1b[2J")
"""


def logged(form):
    return subprocess.run(
        [sys.executable, "-c", SCRIPT, form], capture_output=True, text=True, check=True
    ).stderr


def test_text_cannot_be_made_to_forge_a_line():
    assert re.fullmatch(
        r"[\d-]{10}T[\d:.]{12}Z ERROR a first\\nsecond\\x1b\[2J", logged("text").splitlines()[0]
    )


def test_json_is_one_object_a_record():
    record = json.loads(logged("json"))
    assert (record["level"], record["message"]) == ("error", "a first\nsecond\x1b[2J")
    assert record["trace"].endswith("ValueError")


@pytest.mark.parametrize("form", ["text", "json"])
def test_an_error_is_quoted_only_for_debugging(form, monkeypatch):
    assert "an event's content" not in logged(form)
    monkeypatch.setenv("MOBTREE_DEBUG", "1")
    assert "an event's content" in logged(form)
