import sys

import polars as pl
import pytest
from matplotlib.image import imread

from mobtree_stream.errors import InputError, MobtreeError
from mobtree_stream.evaluate import evaluate, sweep
from mobtree_stream.settings import Settings


def test_a_sweep_writes_its_tables_and_pictures(town, tmp_path):
    calls = []
    paths = sweep(town.visits, Settings(), tmp_path / "new", 12, lambda *call: calls.append(call))
    assert set(paths) == set((tmp_path / "new").iterdir())
    assert calls == [(done, 165) for done in range(166)]

    tables = {path.stem: pl.read_csv(path) for path in paths if path.suffix == ".csv"}
    assert {name: len(table) for name, table in tables.items()} == {
        "runs": 165,
        "table1": 25,
        "table2": 8,
        "figure3": 40,
    }
    alone = [evaluate(town.visits, Settings(seed=seed), 12).models["fixed"].l2_day for seed in range(3)]
    for name in ("table1", "table2", "figure3"):
        row = tables[name].filter(model="fixed", depth=5, max_rank=4)
        assert row["l2_day"].item() == pytest.approx(sum(alone) / 3, abs=1e-4)
        assert imread(tmp_path / "new" / f"{name}.png").std() > 0


def test_faults_show_before_the_work(town, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="--out"):
        sweep(town.visits, Settings(), tmp_path / "file")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(MobtreeError, match="pip install matplotlib"):
        sweep(town.visits, Settings(), tmp_path)
