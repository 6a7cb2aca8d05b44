"""What a recorded program's spool says of its files, above all when requests share them."""

import json
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from forkpoint.store import files
from tests.support.product import AGENTS, API_KEY, environment
from tests.support.spools import recordings_in

CASES = "taking_turns one_transaction unheard_writer other_process crowd lifespan checkpointer command sizes private"


class Program:
    def __init__(self, base, cases, is_recorded=True, **env):
        self.folder, self.spool = base / "project", base / "spool"
        self.folder.mkdir()
        env = environment(SERVICE_API_KEY=API_KEY, **env, **({"FORKPOINT_SPOOL": self.spool} if is_recorded else {}))
        command = [sys.executable, AGENTS / "filing_program/cases.py", *cases.split()]
        done = subprocess.run(command, cwd=self.folder, env=env, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stderr
        self.returned, self.runs = json.loads(done.stdout), {}
        for it in recordings_in(self.spool):
            assert not it.gap and it.run.status == "finished"
            self.runs[it.read(it.run.input)["name"]] = it

    def changes(self, run, name):
        return [it for it in self.runs[run].contents.file_changes if it.name() == name and it.before != it.after]

    def content(self, run, state):
        return state.content(lambda keys: self.runs[run].blobs) if state else b""

    def added(self, run, name):
        """The words that each change added, or why that is not known."""
        return [it.after.missing or self._added(run, it) for it in self.changes(run, name)]

    def _added(self, run, change):
        old, new = (self._words(self.content(run, it)) for it in (change.before, change.after))
        assert new[: len(old)] == old
        return " ".join(new[len(old) :])

    def _words(self, data):
        if not data.startswith(b"SQLite"):
            return data.decode().split()
        (copy := self.spool.with_name("copy.db")).write_bytes(data)
        with closing(sqlite3.connect(copy)) as database:
            return [word for (word,) in database.execute("select word from words")]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Program(tmp_path_factory.mktemp("program"), f"{CASES} kept_open objects", FORKPOINT_FILE_MB="0.1")


@pytest.mark.parametrize("name", ["turns.txt", "turns.db"])
def test_each_run_has_only_its_own_writes(program, name):
    assert program.added("turns a", name) == ["a1", "a2"]
    assert program.added("turns b", name) == ["b"]
    assert program.runs["turns reader"].contents.file_changes == []


@pytest.mark.parametrize(("case", "name"), [("one", "one.db"), ("raw", "raw.txt"), ("process", "workers.txt")])
def test_writes_that_cannot_be_told_apart_are_marked(program, case, name):
    for run in (f"{case} a", f"{case} b"):
        assert set(program.added(run, name)) == {files.MIXED}


@pytest.mark.parametrize("name", ["crowd.txt", "crowd.db"])
def test_in_a_crowd_a_run_has_all_of_its_writes_or_a_mark(program, name):
    found = {run: program.added(run, name) for run in program.runs if run.startswith("crowd")}
    assert len(found) == 30
    for run, added in found.items():
        words = " ".join(it for it in added if it != files.MIXED).split()
        assert set(words) <= {run} and (len(words) == 2 or files.MIXED in added), (run, added)


def test_a_run_says_that_anyone_may_write_through_a_file_that_stays_open(program):
    mixed = [files.MIXED]
    expected = {
        "first": ["opened", "first"],
        "alone": ["alone"],
        "reader": [],
        "a": mixed,
        "b": mixed,
        "after": ["after"],
    }
    for name, added in expected.items():
        assert program.added(f"kept {name}", "kept.txt") == added
        assert ["keeps kept.txt open" in it for it in program.runs[f"kept {name}"].run.warnings] == [True] * bool(added)
    assert [it.run.warnings for name, it in program.runs.items() if it.run.warnings and "kept" not in name] == []


def test_so_does_one_whose_python_lets_no_connection_be_heard(tmp_path):
    program = Program(tmp_path, "newer_python")
    assert program.returned["newer_python"] == "method_descriptor" and program.added("newer", "newer.db") == ["one"]
    assert "keeps newer.db open" in program.runs["newer"].run.warnings[0]


def test_with_a_cap_of_nothing_no_file_is_followed(tmp_path):
    program = Program(tmp_path, "taking_turns", FORKPOINT_FILE_MB="0")
    assert [it.contents.file_changes for it in program.runs.values()] == [[], [], []]


def test_a_connection_with_a_thread_of_its_own_and_a_command_are_followed(program):
    assert program.added("lifespan", "async.db") == ["step"]
    assert program.added("command", "made.txt") == ["made"]
    assert program.changes("command", "made.txt")[0].calls == [program.runs["command"].calls[0].id]


def test_the_programs_checkpointer_is_not_a_runs_file(program):
    assert program.runs["saver"].contents.file_changes == []


def test_past_the_bound_the_content_is_not_stored(program):
    assert program.added("sizes", "large.txt") == ["it is larger than the 0.1 MB of FORKPOINT_FILE_MB"]
    assert program.added("sizes", "events.txt") == []  # a log
    assert program.added("sizes", "small.txt") == ["y"]


def test_the_program_gets_the_same_objects_errors_and_locks(program, tmp_path):
    assert program.returned["objects"] == Program(tmp_path, "objects", is_recorded=False).returned["objects"]
    assert program.added("objects", "dropped.txt") == ["at once"]


def test_a_secret_is_masked(program):
    assert b"".join(program.runs["private"].blobs.values()).count(API_KEY.encode()) == 0
    assert program.added("private", "letter.txt")[0].startswith("To ann@example.com, with ")


@pytest.mark.parametrize("setting", ["FORKPOINT_HIDE", "FORKPOINT_SERVER"])
def test_other_peoples_data_stays_on_the_machine(tmp_path, setting):
    """With no token, nothing is sent, and the spool has what would be."""
    hides = setting == "FORKPOINT_HIDE"
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        program = Program(tmp_path, "private", **{setting: "email" if hides else address})
    stored = b"".join(program.runs["private"].blobs.values())
    letter = program.content("private", program.changes("private", "letter.txt")[-1].after)
    assert letter.startswith(b"To [hidden], with " if hides else b"To ann@example.com, with ") and b"Bye" in letter
    for name in ("customers.txt", "copy.txt", "renamed.txt", "shared.txt"):
        assert "not only this run's" in program.changes("private", name)[-1].after.missing
    assert API_KEY.encode() not in stored and b"somebody@else.example\n" not in stored
    assert program.changes("private", "blob.bin")[0].after.missing == (files.HIDDEN if hides else "")
    assert (b"ann@example.com" in stored) != hides
