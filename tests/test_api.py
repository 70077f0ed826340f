from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mobtree
from mobtree_stream import history, spill
from tests.events import printed
from tests.floor_check import check_floor


@pytest.fixture(scope="module")
def city():
    return mobtree.simulate(users=400, days=21)


@pytest.mark.parametrize("settings", [{}, {"k": 25}, {"tree": "fixed"}])
def test_every_number_of_a_whole_run_rests_on_k_users(city, settings):
    result = mobtree.run(city, audit_every_days=0, **settings)
    (release,) = result.releases
    assert release.k >= settings.get("k", 10)
    assert len(release.clusters) >= 8
    check_floor(release, result.tree.freeze(), result.days)


def test_a_run_through_the_disk_in_many_parts_gives_the_same(city, monkeypatch):
    whole = mobtree.run(city, period_days=7)
    monkeypatch.setattr(spill, "MEMORY_BYTES", 0)
    monkeypatch.setattr(history, "_VISITS_AT_ONCE", 3000)
    parts = mobtree.run([city.tail(9000), city.head(-9000)], period_days=7)
    assert printed(parts.days) == printed(whole.days)
    assert (parts.releases, parts.audits, parts.summary) == (whole.releases, whole.audits, whole.summary)
    assert mobtree.audits_frame(whole.audits)["recovery_gap_low"].to_list() == [
        audit.recovery_gap and audit.recovery_gap.low for audit in whole.audits
    ]


def test_pandas_with_an_index_a_zone_and_mixed_ids():
    times = pd.to_datetime(["2024-03-05 08:40", "2024-03-05 23:40", None]).tz_localize("Asia/Tokyo")
    frame = pd.DataFrame({"uid": [7, "7", "x"], "place": [1.0, 1.0, None]}, index=times.rename("datetime"))
    with pytest.warns(UserWarning, match=r"1 no_time \(data frame line 3\)"):
        days = mobtree.encode(frame)
    assert days.to_frame().select("user", "slot", "rank").rows() == [("7", 17, 0), ("7", 47, 0)]


def test_days_as_a_frame_agree_with_the_matrices(city):
    days = mobtree.encode(city.filter(pl.col("user") == city["user"][0]))
    dense, seen = days.to_dense(), defaultdict(float)
    dates = days.index()["date"].to_list()
    for _, date, _, slot, rank, share in days.to_frame().rows():
        assert dense[dates.index(date), slot, rank] == share
        seen[date, slot] += share
    assert len(seen) == (dense[:, :, -1] == 0).sum() > 0


def test_a_wrong_argument_is_named(city):
    with pytest.raises(mobtree.InputError, match="max_leafs is no setting"):
        mobtree.run(city, max_leafs=3)
    with pytest.raises(mobtree.InputError, match="`k`"):
        mobtree.run(city, k="many")
    with pytest.raises(mobtree.InputError, match="Got a dict"):
        mobtree.encode({"user": []})


def test_times_with_a_half_hour_offset_and_a_date_beside_a_clock():
    times = pd.to_datetime(["2024-03-05 08:40+05:30"])
    assert (
        mobtree.encode(pd.DataFrame({"user": 1, "time": times, "place": 1})).to_frame()["slot"].item() == 17
    )
    frame = pd.DataFrame({"who": 1, "date": pd.to_datetime(["2024-03-05"]), "time": "08:40", "place": 1})
    days = mobtree.encode(frame, timezone="UTC", columns={"user": "who"}, slot_minutes=60.0, k=np.int64(5))
    assert days[days.date > 0].to_frame().select("user", "slot").rows() == [("1", 8)]


@pytest.mark.parametrize("learn", ["fit", "partial_fit"])
def test_a_saved_tree_holds_no_id_and_forgets_only_by_hash(learn):
    checkins = mobtree.simulate(30, 3).with_columns(user="marked-" + pl.col("user").cast(pl.String))
    tree = getattr(mobtree.tree(), learn)(days := mobtree.encode(checkins))
    assert b"marked" not in tree.to_bytes()
    with pytest.raises(mobtree.InputError, match="hashes"):
        tree.forget(["marked-1"])
    assert days.user[0].tobytes() in tree.to_bytes()
    tree.forget(days.user[:1])
    assert days.user[0].tobytes() not in tree.to_bytes()
