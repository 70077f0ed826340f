import numpy as np
import pytest

from mobtree_stream import spill
from mobtree_stream.checkins.records import SIGHTING


@pytest.mark.parametrize("memory", [0, 5000, 10**6])
def test_records_come_back_by_key_from_memory_or_disk(monkeypatch, memory):
    monkeypatch.setattr(spill, "MEMORY_BYTES", memory)
    records = np.zeros(500, SIGHTING)
    records["user"], records["date"] = np.arange(500), np.random.default_rng(0).integers(0, 40, 500)
    with spill.Spill(SIGHTING) as held:
        for part in np.split(records, [0, 7, 130, 300]):
            held.add(part, part["date"])
        assert (
            np.sort(held.read(5, 9)).tolist()
            == records[(records["date"] >= 5) & (records["date"] <= 9)].tolist()
        )
        parts = list(held.in_parts(100))
    assert np.sort(np.concatenate(parts)).tolist() == records.tolist()
    assert sum(len(set(part["date"])) for part in parts) == 40
    assert max(map(len, parts)) < 130


def test_what_goes_to_disk_is_encrypted(monkeypatch, tmp_path):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    monkeypatch.setattr(spill.tempfile, "TemporaryFile", lambda: (tmp_path / "spill").open("w+b"))
    records = np.zeros(10, SIGHTING)
    records["lat"] = 35.68
    with spill.Spill(SIGHTING) as held:
        held.add(records, records["date"])
    written = (tmp_path / "spill").read_bytes()
    assert len(written) == records.nbytes
    assert np.float64(35.68).tobytes() not in written
