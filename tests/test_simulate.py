import datetime

import numpy as np
import polars as pl
import pytest

from mobtree_stream.errors import InputError
from mobtree_stream.simulate import ROUTINES, simulate


def test_a_seed_fixes_the_city_and_a_longer_run_only_adds_dates():
    short, long = list(simulate(50, 2, seed=3)), list(simulate(50, 4, seed=3))
    assert pl.concat(short).equals(pl.concat(long[:2]))
    assert not short[0].equals(next(simulate(50, 1, seed=4)))


@pytest.mark.parametrize("kind", ["checkins", "dense"])
def test_each_frame_is_one_date_in_time_order_without_duplicates(kind):
    start = datetime.date(2023, 12, 31)
    for day, frame in enumerate(simulate(200, 3, kind=kind, start=start)):
        assert frame.columns == ["user", "time", "lat", "lon", "place", "routine"]
        times = [datetime.datetime.fromisoformat(text) for text in frame["time"]]
        assert times == sorted(times)
        assert {time.date() for time in times} == {start + datetime.timedelta(day)}
        assert not frame.select("user", "time").is_duplicated().any()
        assert frame.select("user", "routine").n_unique() == frame["user"].n_unique()
        assert frame.select("place", "lat", "lon").n_unique() == frame["place"].n_unique()


def test_dense_reports_every_half_hour_once():
    frame = next(simulate(30, 1, kind="dense"))
    halves = {(user, time[11:13], time[14:16] >= "30") for user, time in frame.select("user", "time").rows()}
    assert len(halves) == len(frame) == 30 * 48


def test_sparse_reporting_has_the_asked_mean_and_is_uneven():
    rates = pl.concat(simulate(2000, 10, checkins_per_day=3))["user"].value_counts()["count"] / 10
    assert rates.sum() / 2000 == pytest.approx(3, rel=0.1)
    assert rates.quantile(0.9) > 5 * rates.quantile(0.1)


def test_a_day_follows_its_label():
    frame = next(simulate(300, 1, kind="dense")).with_columns(home=pl.col("place") == pl.col("user"))
    for hour, away in [("03", {"night_shift"}), ("20", {"late_shift", "office_and_evening"})]:
        rows = frame.filter(pl.col("time").str.slice(11, 2) == hour)
        assert rows["home"].to_list() == [routine not in away for routine in rows["routine"]]


def test_weekends_have_their_own_routines():
    labels = [set(frame["routine"]) for frame in simulate(500, 7)]
    assert labels[4] == {name for name, routine in ROUTINES.items() if routine.weekday}
    assert labels[5] == labels[6] == {"at_home", "day_out"}


def test_routines_begin_and_end_and_leave_other_users_alone():
    frames = simulate(400, 2, kind="dense", begins={"night_shift": 1}, ends={"early_shift": 1})
    before, after = (dict(frame.select("user", "routine").unique().rows()) for frame in frames)
    assert set(after.values()) - set(before.values()) == {"night_shift"}
    assert set(before.values()) - set(after.values()) == {"early_shift"}
    for user, routine in before.items():
        assert routine in (after[user], "early_shift") or after[user] == "night_shift"


def test_rural_users_are_far_out_and_share_no_place():
    frame = pl.concat(simulate(500, 7, kind="dense", rural_share=0.02, radius_km=2))
    km = 111.2 * np.hypot(frame["lat"] - frame["lat"].median(), frame["lon"] - frame["lon"].median())
    rural = frame["user"] >= 490
    assert km.filter(rural).min() > 30
    assert km.filter(~rural).max() < 3
    assert frame.filter(rural).select("user", "place").n_unique() == frame.filter(rural)["place"].n_unique()


def test_a_date_may_have_no_checkin():
    assert next(simulate(1, 1, checkins_per_day=1e-9)).shape == (0, 6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"users": 0}, "at least 1"),
        ({"kind": "gps"}, "checkins, dense"),
        ({"rural_share": 2}, "rural_share"),
        ({"days": 10**7}, "calendar"),
        ({"begins": {"lunch": 1}}, "no routine 'lunch'"),
        ({"ends": {"at_home": 2, "day_out": 2}}, "day 5"),
    ],
)
def test_bad_options_are_refused_before_the_first_frame(options, message):
    with pytest.raises(InputError, match=message):
        simulate(**{"users": 5, "days": 7, **options})
