"""Makes damaged and odd messages, and checks that intake turns each into visits and rejects, and nothing else."""

import json
from datetime import UTC, date, datetime

import msgpack
import numpy as np

from mobtree_stream.checkins.records import INDEX_BITS
from mobtree_stream.dates import DAY_US, to_number
from mobtree_stream.intake import Intake, IntakeState
from mobtree_stream.packing import pack, unpack
from mobtree_stream.settings import Settings
from mobtree_stream.timing.control import Control
from tests.events import NOW_MS, SECRET, event, messages, random_events
from tests.loading import encode

_ODD = [
    *(None, True, "", " ", "\0", "\ud800", "\ufffd", "é" * 600, [], {}, [[1]], {"user": 1}, b"\xff"),
    *(0, -1, 2**31, 2**63, -(2**63), 2**64 - 1, 10**40, 0.5, -0.0, 1e308, -1e308, 5e-324, 90, -180, 1439),
    *(
        float("nan"),
        float("inf"),
        "NaN",
        "1e999",
        "-inf",
        "0x10",
        "\u0661\u0662",
        "+00:00",
        "../../UTC",
        "Europe",
        "Z",
    ),
    *(
        "0000-01-01T00:00:00Z",
        "9999-12-31T23:59:60-23:59",
        "2024-02-30T00:00:00Z",
        "2024-03-05T24:00:00+99:99",
    ),
    *(
        msgpack.Timestamp(2**62),
        msgpack.Timestamp(-(2**62)),
        msgpack.Timestamp(1709629200),
        msgpack.ExtType(5, b""),
    ),
]
_FIELDS = ("user", "time", "place", "lat", "lon", "tz", "other")
_TODAY = NOW_MS * 1000 // DAY_US
_SENTINEL = event("sentinel", datetime.fromtimestamp(NOW_MS // 1000, UTC).isoformat())


class Fuzzer:
    def __init__(self):
        self._good = [each for seed in range(4) for each in random_events(seed)]
        self._settings = Settings()
        self._intake = Intake(self._settings, SECRET)

    def batch(self, random):
        return [self._message(random) for _ in range(random.choice([1, 1, 3, 30, 200]))]

    def check(self, values):
        """Returns the account. A good event that follows the messages must be accepted."""
        state = IntakeState()
        taken = self._intake.take(state, messages([*values, _SENTINEL]))
        visits, positions = (
            taken.visits,
            np.concatenate([taken.visits["position"], taken.rejects["position"]]),
        )
        assert visits["position"][-1] >> INDEX_BITS == len(values), "the good event was turned away"
        assert len(np.unique(positions)) == len(positions) == state.account.received
        assert to_number(date(1979, 12, 31)) <= visits["date"].min() <= visits["date"].max() <= _TODAY + 2
        assert visits["slot"].max() < self._settings.slots
        assert 0 < encode(visits, self._settings).visits.sum() <= len(visits)
        return unpack(pack(state), IntakeState).account

    def _message(self, random):
        if random.random() < 0.03:
            return random.randbytes(random.randrange(40))
        if random.random() < 0.03:
            through = random.choice([date(2010, 1, 1), date.min, date.max, date(2099, 1, 1)])
            data = Control(random.choice(["idle", "flush"]), through, random.choice([-1, 10**30])).to_bytes()
        else:
            data = self._encoded(random)
        return _damaged(data, random) if random.random() < 0.4 else data

    def _encoded(self, random):
        events = [
            random.choice(self._good)
            | {random.choice(_FIELDS): random.choice(_ODD) for _ in range(random.randrange(3))}
            for _ in range(random.randint(1, 5))
        ]
        columns = {field: [each.get(field) for each in events] for field in _FIELDS}
        value = random.choice([events[0], events, columns, [*events, random.choice(_ODD)]])
        if random.random() < 0.5:
            return json.dumps(value, default=repr).encode()
        return msgpack.packb(value, default=repr, unicode_errors="surrogatepass")


def _damaged(data, random):
    data = bytearray(data)
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(data) + 1)
        copied = data[random.randrange(len(data) + 1) :][:20]
        digit, nesting = (
            b"%d" % random.randrange(10),
            random.choice([b"[", b"\x91", b'{"user":', b"\xdd\xff"]) * 2000,
        )
        data[at : at + random.choice([0, 1, 1, 1, 5, 999])] = random.choice(
            [b"", random.randbytes(1), random.randbytes(1), digit, digit, copied, nesting]
        )
    return bytes(data)
