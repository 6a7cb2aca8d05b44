"""Which changes a checkpoint has, what a snapshot stores, and how a database's rows are merged."""

import os
import sqlite3
from contextlib import closing

import pytest

from forkpoint.integrations.files import database_merging, scratch, snapshots
from forkpoint.integrations.files.folder import Folder
from forkpoint.integrations.files.snapshots import SnapshotTaker
from forkpoint.store import files
from forkpoint.store.file_history import FileHistory
from forkpoint.store.files import CHUNKS, FileChange, FileState

KEY = b"sk-" + b"A1b2C3d4" * 4


@pytest.fixture(autouse=True)
def own_scratch(tmp_path, monkeypatch):
    monkeypatch.setattr(scratch, "PREFIX", f"{tmp_path}/scratch-")
    monkeypatch.setattr(scratch, "_made", [])


def sized(size):
    return size and FileState(files.FILE, size)


def test_a_checkpoint_has_its_lines_changes_and_the_old_content_of_later_ones():
    rows = [("root", 1, "a", 1, 2), ("root", 3, "a", 2, 3), ("root", 4, "b", None, 9), ("fork", 3, "a", 2, 7)]
    changes = [FileChange(run=run, number=at, path=it, before=sized(a), after=sized(b)) for run, at, it, a, b in rows]
    history = FileHistory([("fork", 2), ("root", 0)], changes)
    assert [history.at(number) for number in (0, 2, 4)] == [{"a": sized(size), "b": None} for size in (1, 2, 7)]


def stored(taker, path, data):
    path.write_bytes(data)
    return taker.keep(taker.take(str(path)))


def test_an_append_stores_only_the_end_again(tmp_path):
    taker, start = SnapshotTaker(Folder(str(tmp_path))), os.urandom(sum(CHUNKS) // 2).hex().encode()
    _, first = stored(taker, tmp_path / "log", start)
    state, second = stored(taker, tmp_path / "log", start + b"more")
    assert list(second.values()) == [b"more"] and state.content(lambda keys: first | second) == start + b"more"


def test_past_a_cap_the_content_is_not_stored_and_the_state_says_why(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_FILE", 10)
    monkeypatch.setattr(files, "MOST_BYTES", 15)
    taker = SnapshotTaker(Folder(str(tmp_path)))
    found = [stored(taker, tmp_path / "a", data) for data in (b"a" * 11, b"b" * 10, b"c" * 10, b"b" * 10)]
    assert [(state.size, state.missing, len(blobs)) for state, blobs in found] == [
        *((11, files.TOO_LARGE, 0), (10, "", 1), (10, files.RUN_IS_FULL, 0), (10, "", 0))
    ]


def test_a_secret_that_an_append_completes_across_two_chunks_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots.binary, "SECRETS", type(snapshots.SECRETS)())
    taker, start = SnapshotTaker(Folder(str(tmp_path))), b" " * (CHUNKS[0] - 5) + KEY[:5]
    stored(taker, tmp_path / "log", start)
    state, blobs = stored(taker, tmp_path / "log", start + KEY[5:])
    assert state.content(lambda keys: blobs).strip() == b"[secret key]" and KEY[5:] not in b"".join(blobs.values())


def database(path, *statements):
    with closing(sqlite3.connect(path)) as connection:
        start = "create table t (id integer primary key, x); insert into t values (1, 'a'), (2, 'b')"
        connection.executescript(";".join([start, *statements]))
    return path.read_bytes()


@pytest.mark.parametrize(
    ("recorded", "own", "is_merged"),
    [
        ("insert into t values (3, 'c'); delete from t where id = 2", "update t set x = 'own' where id = 1", True),
        ("update t set x = 'c' where id = 1", "update t set x = 'own' where id = 1", False),
        ("insert into t (x) values ('c')", "insert into t (x) values ('own')", False),
        ("create table u (x)", "delete from t", False),
    ],
)
def test_rows_are_merged_as_if_both_had_run_or_not_at_all(tmp_path, recorded, own, is_merged):
    def rows(name):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            return connection.execute("select * from t").fetchall()

    versions = database(tmp_path / "before"), database(tmp_path / "after", recorded), database(tmp_path / "own", own)
    merged = database_merging.merged(*versions)
    assert (merged is not None) == is_merged
    if merged:
        (tmp_path / "merged").write_bytes(merged)
        database(tmp_path / "both", own, recorded)
        assert rows("merged") == rows("both")
