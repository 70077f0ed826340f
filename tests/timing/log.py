"""An input topic in memory, with a clock that the test moves."""

from datetime import date, timedelta

from mobtree_stream.dates import NO_DATE, to_date
from mobtree_stream.intake import Intake, IntakeState
from mobtree_stream.settings import Settings
from mobtree_stream.timing.idle import idle_moves
from tests.events import NOW_MS, SECRET, event, messages


def day_of_events(day, first=date(2024, 3, 1), users=3):
    return [event(user, f"{first + timedelta(day)}T20:00:00Z") for user in range(users)]


class Log:
    def __init__(self, partitions):
        self.now_ms, self.settings = NOW_MS, Settings()
        self.states = [IntakeState() for _ in range(partitions)]
        self.ends, self.unread = [0] * partitions, [[] for _ in range(partitions)]
        self.stopped = set()  # partitions that no worker is reading
        self.moves = 0
        self._intake = Intake(self.settings, SECRET)

    def send(self, partition, values):
        self.unread[partition].append(messages(values, self.ends[partition], partition, self.now_ms))
        self.ends[partition] += len(values)
        self.read()

    def read(self):
        for partition in set(range(len(self.states))) - self.stopped:
            while self.unread[partition]:
                self._intake.take(self.states[partition], self.unread[partition].pop(0))

    def due_moves(self):
        caught_up = [not unread for unread in self.unread]
        return idle_moves([state.time for state in self.states], caught_up, self.now_ms, self.settings)

    def wait(self, **time):
        self.now_ms += timedelta(**time) // timedelta(milliseconds=1)
        for partition, move in self.due_moves().items():
            self.send(partition, [move.to_bytes()])
            self.moves += 1

    @property
    def closed(self):
        over = min(state.time.over for state in self.states)
        return None if over == NO_DATE else to_date(over).isoformat()

    def count(self, reason):
        return sum(state.account.rejects.get(reason, 0) for state in self.states)
