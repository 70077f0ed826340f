import gzip
import json
from datetime import datetime

import polars as pl
import pytest

from mobtree_stream.checkins import files
from mobtree_stream.checkins.files import Reading
from mobtree_stream.checkins.rejects import explain
from mobtree_stream.errors import InputError
from mobtree_stream.settings import Settings
from tests.events import SECRET, checked
from tests.loading import NO_CLOCK, load

HEADER = "user,time,lat,lon,place"
EVENTS = [
    {"user": "007", "time": "2024-03-13T08:05:00", "lat": 35.68, "lon": 139.76, "place": "NA"},
    {"user": "7", "time": "2024-03-05T00:30:00", "lat": 35.69, "lon": 139.7, "place": "café"},
    {"user": "NA", "time": "2024-04-01T19:00:00", "lat": -33.9, "lon": -70.6, "place": "12"},
]
ROWS = [",".join(map(str, event.values())) for event in EVENTS]
CLEAN = "\n".join([HEADER, *ROWS, ""])
FIELDS = ["user", "place", "instant", "date", "slot"]
EXPECTED = checked(EVENTS).visits[FIELDS].tolist()


def with_times(spell, header=HEADER):
    rows = [
        row.replace(event["time"], spell(datetime.fromisoformat(event["time"])))
        for row, event in zip(ROWS, EVENTS, strict=True)
    ]
    return "\n".join([header, *rows])


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load([path], Settings(**settings), SECRET)

    return read


SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "upper case aliases": CLEAN.replace(HEADER, "UID,DATETIME,LATITUDE,LONGITUDE,Venue ID"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted": "\n".join('"' + line.replace(",", '", "') + '"' for line in CLEAN.splitlines()),
    "title": "Check-ins by user, time and place\nExported 2024-05-01 10:00,,,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "header twice": "\n".join([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "note with a line break": "\n".join([HEADER + ",note", *(row + ',"a,\n""b"""' for row in ROWS)]),
    "bad byte in an unused column": b"\n".join(line.encode() + b",\xe9" for line in CLEAN.splitlines()),
    "day first": with_times(lambda time: time.strftime("%d.%m.%Y %H:%M")),
    "month first": with_times(lambda time: time.strftime("%m/%d/%y %I:%M:%S %p")),
    "month by name": with_times(lambda time: time.strftime('"%A, %B %d, %Y %H:%M"')),
    "year last": with_times(lambda time: time.strftime("%a %b %d %H:%M:%S %Y")),
    "date and clock": with_times(
        lambda time: time.strftime("%Y/%m/%d,%H:%M"), "user,date,time,lat,lon,place"
    ),
    "points": "user,time,geom,place\n"
    + "\n".join("{user},{time},POINT ({lon} {lat}),{place}".format(**event) for event in EVENTS),
    "JSON Lines": "\n\n".join(map(json.dumps, EVENTS)),
    "JSON Lines with aliases": "\n".join(map(json.dumps, EVENTS)).replace('"user"', '"UserId"'),
    "JSON with date, clock and point": "\n".join(
        json.dumps(
            {"user": e["user"], "place": e["place"], "date": e["time"][:10], "time": e["time"][11:16]}
            | {"geometry": f"POINT({e['lon']} {e['lat']})"}
        )
        for e in EVENTS
    ),
    "year first and short": with_times(lambda time: time.strftime("%y-%m-%d %H:%M")),
    "JSON array": json.dumps(EVENTS, indent=2),
    "full-width digits": CLEAN.replace("2024", "\uff12024").replace("35.", "\uff135."),
    "JSON array on one line": json.dumps(EVENTS),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_same_visits(read, name):
    loaded = read(SAVED[name])
    assert (loaded.visits[FIELDS].tolist(), len(loaded.rejects)) == (EXPECTED, 0)


def test_parquet_with_typed_columns(tmp_path):
    pl.DataFrame(EVENTS).with_columns(pl.col("time").str.to_datetime()).write_parquet(
        path := tmp_path / "[a]"
    )
    assert load([path], Settings(), SECRET).visits[FIELDS].tolist() == EXPECTED


def test_snap_files_need_no_header(read):
    snap = "5\t2010-10-19T23:55:27Z\t30.23\t-97.79\t22847\n"
    assert read(snap).visits[FIELDS] == read(HEADER + "\n" + snap.replace("\t", ",")).visits[FIELDS]


@pytest.mark.parametrize("content", [CLEAN, json.dumps(EVENTS)])
def test_a_time_column_that_says_utc_is_utc(read, content):
    assert read(content.replace("time", "utc_time")).visits["slot"][0] == (8 + 9) * 2
    assert read(content.replace("time", "outcome"), columns="time=outcome").visits["slot"][0] == 8 * 2


def test_a_first_row_of_data_is_not_quoted_as_a_header(read):
    with pytest.raises(InputError, match="no header") as raised:
        read("alice@example.com,2024-03-05,40.7128,-74.0060")
    assert "alice" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message", "settings"),
    [
        (
            CLEAN.replace(HEADER, "who,when,lat,lon,place"),
            "no column for user, time. Wanted: .* Found: who, when, .* --columns user=NAME,time=NAME",
            {"columns": "user=WHO,time=2"},
        ),
        (
            "\n".join(ROWS),
            "--columns user=1,time=2,lat=3,lon=4,place=5",
            {"columns": "user=1,time=2,lat=3,lon=4,place=5"},
        ),
        (
            "\n".join([HEADER.replace("user", "uid") + ",device_id", *(row + ",x" for row in ROWS)]),
            "uid and device_id could each be the user",
            {"columns": "user=1"},
        ),
    ],
)
def test_an_unclear_file_names_the_option_that_settles_it(read, content, message, settings):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **settings).visits[FIELDS].tolist() == EXPECTED


def test_day_and_month_are_never_guessed(read):
    content = f"{HEADER}\nann,01/02/2024 10:00,35.68,139.76,x"
    with pytest.raises(InputError, match=r"line 2.*01/02/2024.*--date-order"):
        read(content)
    assert (
        read(content, date_order="dmy").visits["date"] - read(content, date_order="mdy").visits["date"] == 30
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (b"PK\x03\x04", "workbook"),
        (gzip.compress(CLEAN.encode())[:-12], "damaged"),
        (b"PAR1 and no more", "damaged"),
        (json.dumps(EVENTS[0], indent=1), "one event a line"),
        (json.dumps(EVENTS, indent=1)[:-1], "Mend the array"),
        ("just words", "no table"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"input: .*{message}"):
        read(content)


@pytest.mark.parametrize("block", [30, 70, 10_000])
def test_bad_rows_are_listed_by_line_whatever_the_block_size(read, monkeypatch, block):
    monkeypatch.setattr(files, "_BLOCK_CHARACTERS", block)
    lines = ["A title", "", HEADER, ROWS[0], ROWS[0] + ",extra", "", 'bob,"2024', ROWS[1], "eve", ROWS[2]]
    loaded = read("\n".join(lines).encode() + b"\nJos\xe9,2024-03-05T10:00:00,1,1,x")
    assert loaded.visits[FIELDS].tolist() == EXPECTED
    found = [(reject.line, reject.reason) for reject in explain(loaded.rejects, ["input"])]
    assert found == [(5, "bad_row"), (7, "bad_row"), (9, "no_time"), (11, "bad_user")]


def test_several_sources_keep_their_own_columns_and_lines(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN.replace("user", "uid"))
    (tmp_path / "b.jsonl").write_text(json.dumps(EVENTS[0]) + "\n{oops\n")
    reading = Reading([tmp_path / "a.csv", tmp_path / "b.jsonl"], Settings(), SECRET, NO_CLOCK)
    assert sum(len(result.visits) for _, result in reading) == 4
    assert [columns["user"] for columns in reading.columns.values()] == ["uid", "user"]
    assert [(each.file, each.line) for each in explain(reading.rejects, reading.names)] == [
        (reading.names[1], 2)
    ]
