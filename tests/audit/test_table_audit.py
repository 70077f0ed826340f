import datetime

import numpy as np
import polars as pl
import pytest
from h3ronpy.vector import coordinates_to_cells

import mobtree
from mobtree_stream.audit.counts import publish, rules_of
from mobtree_stream.audit.counts_audit import audit_counts
from mobtree_stream.audit.table import read_table
from mobtree_stream.audit.table_audit import audit_table
from mobtree_stream.audit.table_file import open_table
from mobtree_stream.dates import DAY_US, DateRange, to_number
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings
from tests.audit.city import MONDAY, WINDOW, commuters, traced

CELL, COARSER = "882a100d2dfffff", "872a100d2ffffff"


def table_of(sightings, **rules):
    counts = publish(traced(sightings, **rules)[1], rules_of(Settings(**rules)), np.random.default_rng(5))
    slot, cell = np.divmod(counts.points, counts.grid.cells)
    time = pl.Series(MONDAY * DAY_US + slot * (DAY_US // 48)).cast(pl.Datetime("us"))
    return pl.DataFrame({"cell": counts.grid.ids[cell], "time": time, "count": counts.heads})


def test_a_table_gives_the_audit_of_its_rules():
    city = commuters(80, seen=0.5)
    found = audit_table(table_of(city, resolution=6, min_count=2), city, WINDOW, Settings())
    assert found == audit_counts(city, WINDOW, Settings(resolution=6, min_count=2))


def test_a_table_may_count_more_people_than_are_given():
    city = commuters(120)
    assert audit_table(table_of(city), city[city["user"] < 60], WINDOW, Settings()).verdict == "leak"


def test_a_noisy_table_needs_its_scale():
    city = commuters(60)
    table = table_of(city, noise=1)
    assert audit_table(table, city, WINDOW, Settings(noise=1)).verdict == "leak"
    assert "--noise" in audit_table(table, city, WINDOW, Settings()).reason


@pytest.mark.parametrize("noise", [0, 1])
def test_other_people_cannot_be_subtracted(noise):
    table = table_of(commuters(60, seed=1), noise=noise)
    audit = audit_table(table, commuters(60), WINDOW, Settings(noise=noise))
    assert (audit.verdict, audit.recovery_gap) == ("not_assessed", None)
    assert "cannot be made" in audit.reason
    assert audit.attackers["dwell"].accuracy < 0.1


def test_a_table_of_other_dates_is_not_assessed():
    table = table_of(commuters(5)).with_columns(pl.col("time").dt.offset_by("1y"))
    assert "--start" in audit_table(table, commuters(5), WINDOW, Settings()).reason


@pytest.mark.parametrize(
    "time",
    [
        "2024-03-04T08:30:00",
        "2024-03-04 08:30",
        "2024-03-04T08:30:00+09:00",
        "2024-03-03T23:30:00Z",
        datetime.datetime(2024, 3, 4, 8, 30),
        datetime.datetime(2024, 3, 3, 23, 30, tzinfo=datetime.UTC),
    ],
)
@pytest.mark.parametrize("cell", [CELL, int(CELL, 16)])
def test_forms_of_a_row(time, cell):
    frame = pl.DataFrame({"Cell": [cell], "TIME": [time], "count": [2.6]})
    table = read_table(frame, WINDOW, Settings(timezone="Asia/Tokyo"))
    assert (*table.cells, *table.slots, *table.heads, table.resolution) == (int(CELL, 16), 17, 3, 8)


def test_the_hour_that_clocks_repeat_is_read():
    frame = pl.DataFrame({"cell": CELL, "time": ["2024-10-27T00:00:00Z", "2024-10-27T01:00:00Z"], "count": 1})
    date = to_number(datetime.date(2024, 10, 27))
    assert read_table(frame, DateRange(date, date), Settings(timezone="Europe/Berlin")).slots.tolist() == [
        4,
        4,
    ]


@pytest.mark.parametrize(
    ("column", "value", "words"),
    [
        ("cell", "downtown", "no H3 index"),
        ("cell", None, "no H3 index"),
        ("cell", COARSER, "resolution"),
        ("time", "04/03/2024", "cannot be read"),
        ("time", "2024-03-04T09:00:00Z", "--timezone"),
        ("time", "2024-03-04T08:15:00", "--slot-minutes"),
        ("time", "2024-03-04T08:00:00", "repeat"),
        ("count", "<5", "no number"),
        ("count", "nan", "no number"),
    ],
)
def test_a_bad_row_is_named(column, value, words):
    good = {"cell": CELL, "time": "2024-03-04T08:00:00", "count": "4"}
    frame = pl.DataFrame([good, {**good, "time": "2024-03-04T09:00:00", column: value}])
    with pytest.raises(InputError, match=f"Row 2 .*{words}"):
        read_table(frame, WINDOW, Settings())


def test_a_missing_column_is_named():
    with pytest.raises(InputError, match="no column count; it has cell, time, n"):
        read_table(pl.DataFrame({"cell": [CELL], "time": ["2024-03-04"], "n": [1]}), WINDOW, Settings())


def test_a_few_other_peoples_checkins_cannot_pass_a_table():
    city = mobtree.simulate(3000, 7).with_columns(
        slot=pl.col("time").str.head(16).str.to_datetime("%Y-%m-%dT%H:%M")
    )
    cell = pl.Series(coordinates_to_cells(city["lat"].to_numpy(), city["lon"].to_numpy(), 8))
    table = city.group_by(cell=cell, time=pl.col("slot").dt.truncate("30m")).agg(
        count=pl.col("user").n_unique()
    )
    found = mobtree.audit(mobtree.simulate(100, 7, seed=2), counts=table.filter(pl.col("count") >= 10))
    assert found.verdict != "no_leak_found"


@pytest.mark.parametrize("mark", ",.")
def test_a_count_that_may_have_thousands_is_refused_unless_another_shows_decimals(tmp_path, mark):
    path, rows = tmp_path / "counts.csv", f"cell;time;count\ra;2024-03-05T08:30:00;1{mark}250\r"
    path.write_text(rows + "b;2024-03-05T08:30:00;7")
    with pytest.raises(InputError, match=r"line 2: the count 1.250 may have thousands"):
        open_table(path, Settings())
    path.write_text(rows + f"b;2024-03-05T08:30:00;7{mark}5")
    assert open_table(path, Settings())["count"].cast(pl.Float64).to_list() == [1.25, 7.5]
