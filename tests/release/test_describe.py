import csv
import io

import msgspec
import numpy as np
import pytest

from mobtree_stream.packing import pack, unpack
from mobtree_stream.release.labels import label_of
from mobtree_stream.release.release import Change, Release
from mobtree_stream.release.table import write_csv
from tests.release.made_up import crowd, days_of, floored, tree_of

A, B, C = (0, 0), (1, 1), (2, 2)
BEFORE = floored(tree_of([A, B]), days_of(crowd(range(5), A) + crowd(range(5, 10), B)), k=5)


def test_a_release_survives_json_and_packing():
    release = floored(tree_of([A, B]), days_of(crowd(range(15), A)), k=5, previous=BEFORE)
    assert msgspec.json.decode(msgspec.json.encode(release), type=Release) == release
    assert unpack(pack(release), Release) == release
    plain = msgspec.to_builtins(release)
    assert plain.keys() >= {"version", "id", "start", "end", "k", "kept", "audit", "clusters"}
    assert plain["clusters"][0].keys() >= {"id", "path", "label", "users", "days", "prototype"}
    assert plain["start"] == "2024-03-04"


def test_the_first_release_has_no_changes():
    assert [cluster.change for cluster in BEFORE.clusters] == [None, None]


def test_a_cluster_that_continues_says_how_it_grew_and_moved():
    days = days_of(crowd(range(15), A, C) + crowd(range(15, 20), B))
    release = floored(tree_of([A, B]), days, k=5, previous=BEFORE)
    assert [cluster.change for cluster in release.clusters] == [
        Change("continued", 101, 0.25, 1.0),
        Change("continued", 102, -0.25, 0.0),
    ]
    assert release.ended == []


def test_a_routine_that_ends_and_one_that_begins_are_both_shown():
    days = days_of(crowd(range(5), A) + crowd(range(5, 10), C))
    tree = tree_of([[A, B], C])
    tree.ids[:] = [7, 100, 8, 101, 102]
    release = floored(tree, days, k=5, previous=BEFORE)
    assert [(cluster.id, cluster.change.status) for cluster in release.clusters] == [
        (101, "regrouped"),
        (8, "new"),
    ]
    assert release.ended == [102]


def test_a_release_of_another_encoding_is_not_compared():
    release = floored(tree_of(A, slots=6), days_of(crowd(range(5), A), slots=6), k=5, previous=BEFORE)
    assert release.clusters[0].change is None


@pytest.mark.parametrize(
    ("stays", "label"),
    [
        ([(0, 48, 0, 1)], "top place all day"),
        (
            [(0, 18, 0, 1), (18, 34, 1, 0.9), (34, 48, 0, 1)],
            "second place 09:00 to 17:00, top place 17:00 to 09:00",
        ),
        ([(47, 48, 4, 0.8), (3, 4, 0, 0.3)], "other places at 23:30"),
        ([(38, 39, 2, 0.1), (3, 9, 0, 0.05)], "mixed days, most often third place at 19:00"),
        (
            [(2, 3, 0, 0.6), (4, 5, 0, 0.7), (6, 7, 0, 0.5), (8, 9, 0, 0.8)],
            "top place at 01:00, top place at 02:00, top place at 04:00",
        ),
        ([(0, 22, 0, 1), (24, 48, 0, 1)], "top place except 11:00 to 12:00"),
        ([], "nothing observed"),
    ],
)
def test_labels(stays, label):
    prototype = np.zeros((48, 6))
    for first, end, rank, share in stays:
        prototype[first:end, rank] = share
    assert label_of(prototype) == label


def read_csv(release):
    file = io.StringIO(newline="")
    write_csv([release], file)
    return list(csv.DictReader(io.StringIO(file.getvalue(), newline="")))


def test_the_table_holds_each_share_that_is_not_zero():
    rows = [row for row in read_csv(BEFORE) if row["cluster"] == "102"]
    assert [(row["time"], row["rank"], row["place"], row["share"]) for row in rows] == [
        ("00:00", "", "missing", "1.0"),
        ("06:00", "1", "second place", "1.0"),
        ("12:00", "", "missing", "1.0"),
        ("18:00", "", "missing", "1.0"),
    ]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_text_never_becomes_a_formula(text):
    assert read_csv(msgspec.structs.replace(BEFORE, id=text))[0]["release"] == "'" + text
