"""Random file operations, from a seed. Run as a module, it makes them bare, as an original run, or as that run's fork.

    python -m tests.support.file_operations MODE FOLDER RECORDS SEEDS

It prints each operation's outcome as JSON. The fork starts after the first of two steps.
"""

import dataclasses
import glob
import json
import os
import pickle
import random
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import types
import zipfile
from contextlib import closing
from os import remove  # bound before the hooks are there
from pathlib import Path

NAMES = ("a", "b", "new", "d", "d/a", "d/new", "d/e", "d/e/a", "x", "x/a", "to_a", "to_d", "to_d/a", "d/../b", "d/")
OPERATIONS = []


def operation(function):
    OPERATIONS.append(function)


def prepare(folder):
    (folder / "d/e").mkdir(parents=True)
    for name in ("a", "b", "d/a", "d/e/a"):
        (folder / name).write_text(f"old {name}\n")
    (folder / "to_a").symlink_to("a")
    (folder / "to_d").symlink_to("d")
    with closing(sqlite3.connect(folder / "old.db")) as database:
        database.executescript("create table t (x); insert into t values ('old')")


def tree(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            content = None if path.is_symlink() or path.is_dir() or path.suffix == ".db" else path.read_bytes().hex()
            about = os.readlink(path) if path.is_symlink() else content and [content, path.stat().st_mode]
            found[os.path.relpath(path, folder)] = about
    return found


def _write(name, mode, text):
    with open(name, mode) as file:
        file.write(text)
        return file.name


for _mode in ("w", "a", "x", "r+"):
    operation(lambda a, b, mode=_mode: _write(a, mode, b))

OPERATIONS += [
    lambda a, b: Path(a).read_text(),
    lambda a, b: Path(a).write_text(b),
    lambda a, b: Path(a).touch(),
    lambda a, b: Path(a).unlink(),
    lambda a, b: Path(a).mkdir(parents=True, exist_ok=True),
    lambda a, b: [Path(a).exists(), Path(a).is_dir(), os.path.islink(a), os.path.lexists(a), os.access(a, os.R_OK)],
    lambda a, b: os.path.isfile(a) and os.path.getsize(a),
    lambda a, b: os.path.relpath(Path(a).resolve()),
    lambda a, b: sorted(map(str, Path().rglob("[an]*"))),
    lambda a, b: sorted(map(str, Path(a).iterdir())),
    lambda a, b: sorted(glob.glob("*/*")),
    lambda a, b: sorted(map(os.fsdecode, os.listdir(os.fsencode(a)))),
    lambda a, b: sorted([it.path, it.is_dir(), it.is_symlink()] for it in os.scandir(a)),
    lambda a, b: sorted([parent, sorted(files)] for parent, _, files, _ in os.fwalk(".")),
    lambda a, b: remove(a),
    lambda a, b: os.mkdir(a),
    lambda a, b: os.rmdir(a),
    lambda a, b: os.rename(a, b),
    lambda a, b: str(Path(a).replace(b)),
    lambda a, b: os.symlink(os.path.basename(a) or "b", b),
    lambda a, b: os.truncate(a, 3),
    lambda a, b: os.path.isfile(a) and os.chmod(a, 0o640),
    lambda a, b: shutil.copy2(a, b),
    lambda a, b: shutil.copytree(a, "x", symlinks=True),
    lambda a, b: shutil.move(a, b),
    lambda a, b: shutil.rmtree(a),
]


@operation
def write_through_a_descriptor(a, b):
    with os.fdopen(os.open(a, os.O_WRONLY | os.O_CREAT), "w") as file:
        file.write(b)


@operation
def replace_at_once(a, b):
    with tempfile.NamedTemporaryFile("w", dir=".") as dropped, tempfile.TemporaryFile(dir="."):
        dropped.write(b)
    with tempfile.TemporaryDirectory(dir=".") as folder:
        Path(folder, "draft").write_text(b)
        os.replace(Path(folder, "draft"), a)


@operation
def move_in_from_outside(a, b):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "draft").write_text(b)
        os.replace(Path(folder, "draft"), a)


@operation
def move_out(a, b):
    with tempfile.TemporaryDirectory() as folder:
        os.rename(a, Path(folder, "moved"))
        return tree(folder)


@operation
def work_in_a_folder(a, b):
    start = os.getcwd()
    os.chdir(a)
    try:
        Path("inner").write_text(b)
        return os.path.relpath(os.getcwd(), start), sorted(os.listdir())
    finally:
        os.chdir(start)


@operation
def pack_and_unpack(a, b):
    try:
        with tarfile.open("t.tgz", "w:gz") as packed, zipfile.ZipFile("z.zip", "w") as zipped:
            packed.add("d", recursive=False)
            zipped.writestr("new", b)
        shutil.unpack_archive("z.zip", "d")
    finally:
        for name in ("t.tgz", "z.zip"):
            Path(name).unlink(missing_ok=True)


@operation
def use_a_database(a, b):
    with closing(sqlite3.connect("new.db" if "a" in a else "file:old.db?mode=rw", uri=True)) as database, database:
        database.execute("create table if not exists t (x)")
        database.execute("insert into t values (?)", [b])
        return database.execute("select x from t").fetchall()


def outcome(function, a, b):
    try:
        return function(a, b)
    except shutil.Error as error:
        return type(error).__name__
    except OSError as error:
        is_random = "tmp" in f"{error.filename}{error.filename2}"
        return type(error).__name__ if is_random else str(error).replace(os.getcwd(), "")
    except RuntimeError:  # pathlib's word for a loop of links
        return "loop"


def step(root, seeds, number):
    found = []
    for seed in seeds:
        os.chdir(root / str(seed))
        draw = random.Random(f"{seed} {number}")
        found.append([seed, "before", tree(".")])
        for _ in range(12):
            at, a, b = draw.randrange(len(OPERATIONS)), draw.choice(NAMES), draw.choice(NAMES)
            found.append([seed, at, a, b, outcome(OPERATIONS[at], a, b)])
        found.append([seed, "after", tree(".")])
    return found


class ListWriter:
    def __init__(self):
        self.changes, self.number = [], 1

    def take_files_from(self, source):
        self.source = source

    def commit_files(self):
        self.changes += [dataclasses.replace(it, run="run", number=self.number) for it in self.source.take_changes()]


def main(mode, root, records, seeds):
    if mode == "bare":
        return [step(root, seeds, 1), step(root, seeds, 2)]
    from forkpoint.integrations import files
    from forkpoint.integrations.files import restoring
    from forkpoint.integrations.files.process_files import PROCESS, RECORDERS
    from forkpoint.integrations.files.recorder import FileRecorder
    from forkpoint.recording.session import Session
    from forkpoint.store.file_history import FileHistory

    files.install()
    PROCESS.enter(str(root), is_for_fork=mode == "fork")
    if mode == "fork":
        changes = pickle.loads(records.read_bytes())
        blobs = {key: data for change in changes for key, data in change.blobs.items()}
        for name, state in sorted(FileHistory([("run", 0)], changes).at(1).items()):
            path = PROCESS.folder.path_of(json.loads(name))
            restoring.put(PROCESS.folder, path, *restoring.loaded(state, lambda keys: blobs))
    writer, found = ListWriter(), []
    session = Session(types.SimpleNamespace(codec=None, run=types.SimpleNamespace(head=None)))
    RECORDERS[session] = recorder = FileRecorder(writer, session.activity, PROCESS.folder)
    with session.recording():
        for writer.number in (2,) if mode == "fork" else (1, 2):
            found.append(step(root, seeds, writer.number))
            recorder.commit()
    if mode == "original":
        records.write_bytes(pickle.dumps(writer.changes))
    return found


def check(python, folder, seeds):
    """An original run and its fork must each do as the bare operations do, and the fork must change nothing."""

    def run(mode, root):
        command = [python, "-m", "tests.support.file_operations", mode, root, folder / "records", str(seeds)]
        scratch = {**os.environ, "TMPDIR": str(folder)}
        return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2], env=scratch))

    def exactly(root):
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_ctime_ns) for path in root.rglob("*")}

    def differences(found, expected):
        return [pair for pair in zip(found, expected, strict=True) if pair[0] != pair[1]][:1]

    for root in (folder / "bare", folder / "real"):
        for seed in range(seeds):
            prepare(root / str(seed))
    bare, original = run("bare", folder / "bare"), run("original", folder / "real")
    assert differences([*original[0], *original[1]], [*bare[0], *bare[1]]) == []
    before = exactly(folder / "real")
    assert differences(run("fork", folder / "real")[0], bare[1]) == []
    assert exactly(folder / "real") == before


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), range(int(sys.argv[4])))))
