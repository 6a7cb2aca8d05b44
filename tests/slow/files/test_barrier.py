"""Compiled code that no hook knows cannot change the real folder from a fork. Here that code is the C library."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support import filing, run_files
from tests.support.files import write
from tests.support.filing import contents, exactly, start
from tests.support.product import AGENTS, ROOT, Product, replace, until

TWO = replace("/word", "two")
C = "import ctypes; c = ctypes.CDLL(None)\nif word == 'two':\n    "
CHANGES = {
    "new": "c.close(c.creat(b'new', 0o644))",
    "old": "c.close(c.open(os.path.abspath('old').encode(), os.O_WRONLY | os.O_TRUNC))",
    "folder": "c.mkdirat(os.open('.', os.O_RDONLY), b'folder', 0o755)",
    "gone": "c.unlink(b'gone')",
    "moved": "c.rename(b'moved', b'../elsewhere')",
    "threaded": "import threading; (it := threading.Thread(target=c.unlink, args=[b'threaded'])).start(); it.join()",
    "forked": "os.waitpid(os.fork() or os._exit(c.unlink(b'forked')), 0)",
}
OLD = dict.fromkeys(("old", "gone", "moved", "threaded", "forked"), "old\n")
ON_IMPORT = """
    import ctypes, os
    from filing import chain

    c = ctypes.CDLL(None)
    if (file := c.open(b"kept/log", os.O_WRONLY | os.O_APPEND)) < 0:
        raise RuntimeError("The log cannot be opened.")
    graph = chain("c.write(file, word.encode(), 3)", c=c, file=file)
"""


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    with filing.served(tmp_path_factory.mktemp("barrier")) as running:
        yield running


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_refused_and_fails_the_step_even_if_it_is_ignored(product, name):
    run = start(product, C + CHANGES[name], files=OLD).wait("finished")
    before = exactly(run.folder)
    fork = run.fork(run.before("step0"), TWO, tools="live").wait("failed")
    assert f"tried to write the real {run.folder.name}/{name}." in fork["error"] and exactly(run.folder) == before


def test_what_changes_nothing_there_goes_on(product):
    step = """import tempfile
    see([c.mkdir(b'.', 0o755), c.unlink(b'absent'), c.open(b'old', os.O_RDONLY) > 0, c.open(b'old', os.O_RDWR)])
    see(c.creat(os.path.join(tempfile.mkdtemp(), 'free').encode(), 0o644) > 0)"""
    run = start(product, C + step, files=OLD).wait("finished")
    fork = run.fork(run.before("step0"), TWO).wait("finished")
    assert fork.output["seen"] == [[-1, -1, True, -1], True]
    assert len(fork["warnings"]) == 1 and f"the real {run.folder.name}/old." in fork["warnings"][0]


@pytest.mark.parametrize("call", ["os.system({!r})", "import subprocess; subprocess.run({!r}, shell=True)"])
def test_an_approved_command_is_as_free_as_in_an_original_run(product, call):
    step = call.format("grep -E 'NoNewPrivs|Seccomp' /proc/self/status > status")
    run = start(product, step).wait("finished")
    before = contents(run.folder)
    (run.folder / "status").unlink()
    run.fork(run.before("step0"), tools="live").wait("finished")
    assert contents(run.folder) == before


def test_a_replay_of_a_file_is_refused_too(product):
    run = start(product, "import ctypes; ctypes.CDLL(None).creat(b'new', 0o644)").wait("finished")
    (run.folder / "new").unlink()
    (saved := product.project / "run.forkpoint").write_bytes(run_files.exported(run))
    _, printed = run_files.command("replay", saved, cwd=product.project)
    assert "tried to write the real" in printed and contents(run.folder) == {}


@pytest.mark.parametrize("outside_write", ["raw", "connection", "authorizer", "backup"])
def test_a_write_elsewhere_asks_whichever_way_it_goes(product, outside_write):
    step = {
        "raw": "import io; io.FileIO(path, 'w').close()",
        "connection": "sqlite3.Connection(path).execute('create table if not exists t (x)')",
        "authorizer": """
asked, database = [], sqlite3.connect(path)
database.set_authorizer(lambda action, *_: asked.append(action) or action == sqlite3.SQLITE_DROP_TABLE)
database.execute(f'create table {word} (x)')
try: database.execute(f'drop table {word}')
except sqlite3.Error as error: see([str(error), sqlite3.SQLITE_CREATE_TABLE in asked])
""",
        "backup": "sqlite3.connect(':memory:').backup(sqlite3.connect(path))",
    }[outside_write]
    with tempfile.TemporaryDirectory(dir=ROOT if not ROOT.is_relative_to("/tmp") else Path.home()) as outside:
        run = start(product, f"path = '{outside}/a'\n{step}").wait("finished")
        before = exactly(Path(outside))
        fork = run.fork(run.before("step0"), TWO).wait("waiting")
        assert outside in str(fork.questions()) and exactly(Path(outside)) == before
        while fork["status"] == "waiting":
            fork.decide("approve").rest()
        assert fork.output == {**run.output, "word": "two"}


def test_a_file_that_the_import_opens_is_refused_unless_it_is_shared(tmp_path):
    project, manifest = tmp_path / "project", json.dumps({"graphs": {"agent": "./agent.py:graph"}, "env": ".env"})
    write(project, {"kept/log": "", "agent.py": ON_IMPORT, ".env": "", "langgraph.json": manifest})
    for name in ("filing.py", "fakes.py"):
        shutil.copy(AGENTS / name, project)
    with Product(project, data=tmp_path / "data") as product:
        run = product.finished("agent", {"word": "one"})
        assert "tried to write the real kept/log" in run.refusal(0, TWO)
        assert (project / "kept/log").read_text() == "one"
        write(project, {".env": "FORKPOINT_SHARED_PATHS=other, kept"})
        until(lambda: product.client.post(f"{run.path}/checkpoints/1/fork", json={"edits": [TWO]}).is_success)
        until(lambda: (project / "kept/log").read_text() == "onetwo")
