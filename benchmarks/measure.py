"""Times whole processes: CPU with their children, wall time and peak memory."""

import os
import re
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.live import ROOT, Live, read_env

RIVALS = Path(__file__).parent / "rivals"
RIVAL_PYTHON = ROOT / ".venv" / "rivals" / "bin" / "python"


@dataclass
class Cost:
    cpu: float  # seconds
    wall: float
    megabytes: float
    output: str = ""


def finish(process, began, *, kill=False):
    """Wait for a process, and return what it cost. Linux's own `ru_maxrss` would include this process's memory."""
    peak_kb, ended = 0, 0
    while not ended:
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak_kb = int(found[1])
        if kill:
            os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.01)
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
    process.returncode = os.waitstatus_to_exitcode(status)
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - began, peak_kb / 1024)


def timed(command, env=None, codes=(0,)):
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.monotonic()
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | (env or {}), stdout=out, stderr=err
        )
        cost = finish(process, began)
        out.seek(0)
        err.seek(0)
        if process.returncode not in codes:
            sys.exit(f"{command} failed:\n{err.read().decode()[-3000:]}")
        cost.output = out.read(2**16).decode()
    return cost


def alternate(contenders, runs):
    """Each contender's costs. They take turns, forwards and then backwards, so that drift favours none."""
    costs = defaultdict(list)
    for run in range(runs):
        for name in list(contenders)[:: -1 if run % 2 else 1]:
            costs[name].append(contenders[name]())
    return dict(costs)


def median(costs, field):
    return statistics.median(getattr(cost, field) for cost in costs)


def spread(values, digits=1):
    """The median, with the least and the most."""
    values = sorted(values)
    return f"{statistics.median(values):,.{digits}f} ({values[0]:,.{digits}f} to {values[-1]:,.{digits}f})"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*columns):
    print()
    row(*columns)
    print("|" + "---|" * len(columns))


@contextmanager
def servers():
    """Yields a function that makes a fresh namespace on a real Kafka and Redis."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([ROOT / "deploy" / "services", "up", folder], check=True)
        try:
            yield lambda: Live(read_env(folder) | {"MOBTREE_NAMESPACE": f"b-{uuid.uuid4().hex[:8]}"}, folder)
        finally:
            subprocess.run([ROOT / "deploy" / "services", "down", folder], check=True)
