import sys
from dataclasses import dataclass

import pytest

from streams.cli import main


@dataclass
class Done:
    out: str
    err: str


@pytest.fixture
def mobtree(tmp_path, monkeypatch, capfd):
    """Runs the command in this process, in an empty folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["mobtree", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        done = Done(*capfd.readouterr())
        assert exit_.value.code == code, done.err
        return done

    return run
