"""A namespace's worker processes, a supervisor that restarts them, and what can happen to them."""

import asyncio
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from streams.agents.roles import ROLES
from streams.batching import SESSION_SECONDS
from tests.live import ROOT

_TRAP_SECONDS = 6  # if the role has nothing to do for so long, the signal is sent anyway


@dataclass(eq=False)
class Member:
    process: subprocess.Popen
    roles: tuple[str, ...]
    orders: Path
    log: Path
    struck: bool = False  # by the harness, which then also sees to its end

    @property
    def last_words(self):
        return self.log.read_text().strip().rpartition("\n")[2]


class Fleet:
    def __init__(self, live, without="nothing"):
        self.live, self._without = live, without
        self.members, self.gave_up, self.problems = [], [], []
        self.steady = asyncio.Lock()  # held while a server is away

    def start(self, roles=tuple(ROLES)):
        stem = self.live.folder / f"worker-{len(self.live.workers)}"
        orders, log = stem.with_suffix(".orders"), stem.with_suffix(".log")
        command = [sys.executable, "-m", "tests.faults.entry", orders, self._without, "worker"]
        with log.open("wb") as file:
            process = subprocess.Popen(
                [*command, "--role", ",".join(roles)],
                env=os.environ | self.live.env | {"PYTHONPATH": str(ROOT)},
                cwd=self.live.folder,
                stdout=file,
                stderr=file,
            )
        process.log = log
        self.live.workers.append(process)
        self.members.append(Member(process, tuple(roles), orders, log))
        return self.members[-1]

    def unstruck(self):
        """Those with whom neither a fault nor the supervisor is busy."""
        return [member for member in self.members if not member.struck]

    async def supervise(self):
        """A worker may give up, if it says why and exits non-zero."""
        while True:
            while member := next((each for each in self.unstruck() if each.process.poll() is not None), None):
                clean = member.process.returncode == 1 and "Error:" in member.last_words
                (self.gave_up if clean else self.problems).append(
                    f"{member.log.name} ended: {member.last_words}"
                )
                member.struck = True
                async with self.steady:  # or it would be restarted in vain for as long as the outage lasts
                    self._replace(member)
            await asyncio.sleep(0.2)

    async def kill(self, member, moment=None, role=None, *, replace=True):
        await self._strike(member, signal.SIGKILL, moment, role)
        await asyncio.to_thread(member.process.wait)
        self._replace(member, replace)

    async def terminate(self, member, *, replace=True):
        await self._strike(member, signal.SIGTERM)
        try:
            if code := await asyncio.to_thread(member.process.wait, 60):
                self.gave_up.append(f"{member.log.name}, {code} at SIGTERM: {member.last_words}")
        except subprocess.TimeoutExpired:
            self.problems.append(f"{member.log.name} did not end on SIGTERM")
        self._replace(member, replace)

    async def freeze(self, member, moment=None, role=None):
        """Past the session timeout, so that it wakes to find its partitions taken."""
        await self._strike(member, signal.SIGSTOP, moment, role)
        await asyncio.sleep(SESSION_SECONDS + 5)
        member.process.send_signal(signal.SIGCONT)
        member.struck = False

    async def started(self, member):
        while "Working as" not in member.log.read_text() and member.process.poll() is None:
            await asyncio.sleep(0.1)

    async def _strike(self, member, number, moment=None, role=None):
        member.struck = True
        await self.started(member)
        if moment:
            member.orders.write_text(f"{number.name} {moment} {role}")
            for _ in range(_TRAP_SECONDS * 20):
                await asyncio.sleep(0.05)
                if not member.orders.exists():
                    return
            member.orders.write_text("SIGCONT never never")
        member.process.send_signal(number)

    def _replace(self, member, with_another=True):
        self.members.remove(member)
        if "which is a bug" in member.log.read_text():
            self.problems.append(f"{member.log.name} met a bug")
        if with_another:
            self.start(member.roles)
