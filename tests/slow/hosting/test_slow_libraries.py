"""A slow library is imported once for many runs, and only where each run then sees what it sees under `python`."""

import json
import subprocess
import sys

import pytest

from forkpoint.hosting.process.libraries.library_imports import WORTH_SECONDS
from tests.support.product import Product, Run, environment, until

SLOW = f"""
import os, time
end = time.thread_time() + {WORTH_SECONDS}
while time.thread_time() < end:
    pass
IMPORTER, WORD = os.getpid(), "installed"
"""
LIBRARIES = {
    "slow": SLOW,
    "upgraded": SLOW,
    "settings": "VALUES = {}",
    "reader": """
import ctypes, os, random, sys, settings
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
SEEN = [(getenv(b"MODE") or b"").decode(), os.getcwd(), "extra" in sys.path, dict(settings.VALUES)]
SEEN.append(os.path.exists("reader.ini") and open("reader.ini").read())
os.environ["BY_READER"] = "set"
generator = random.Random()
""",
    "threaded": "import threading\n(it := threading.Thread(target=threading.Event().wait, daemon=True)).start()",
    "opener": "import os, sys\nit = os.open(sys.executable, os.O_RDONLY)",
    "seeder": "import numpy.random\nnumpy.random.seed(7)",
    "drawer": "import uuid\nit = uuid.uuid4().hex",
    "plugins": "import plugin",
}
ENDING = """
import json, os
from langgraph.func import entrypoint
graph = entrypoint()(lambda given: [{}, {}.IMPORTER != os.getpid()])
if __name__ == "__main__":
    print(json.dumps(graph.invoke({{}})))
"""
READER = """
import os, sys
import slow
os.environ["MODE"] = "first"
before = os.getenv("BY_READER")
import settings
import reader
os.environ["MODE"] = "too late"
"""


class Project:
    def __init__(self, product, folder, env):
        self.product, self.folder, self.env = product, folder, env

    def write(self, start, seen, library="slow"):
        (self.folder / "agent.py").write_text(start + ENDING.format(seen, library))

    def bare(self):
        command = [sys.executable, "-B", "agent.py"]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=environment(**self.env)))[0]

    def run(self):
        """What the agent saw, and whether another process imported the slow library."""
        return self.product.finished("agent").output

    def settled(self):
        """What the first run to come from a library server saw. Each run until then must agree with `python`."""
        bare = self.bare()
        for _ in range(6):
            seen, is_shared = self.run()
            assert seen == bare
            if is_shared:
                return seen
        pytest.fail(f"Each run imported the library for itself.\n{self.product.printed}")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    top = tmp_path_factory.mktemp("libraries")
    packages, folder = top / "site-packages", top / "project"
    for made in (packages, folder, folder / "inner"):
        made.mkdir()
    for name, text in LIBRARIES.items():
        (packages / f"{name}.py").write_text(text)
    project = Project(None, folder, {"PYTHONPATH": packages})
    project.write("import slow", "slow.WORD")
    with Product("agent.py", data=top / "data", cwd=folder, env=project.env) as project.product:
        yield project
    assert "Traceback" not in project.product.printed


def test_an_edit_is_run_at_once_and_the_library_stays_loaded(project):
    start = "import slow\nimport words\nimport settings"
    (words := project.folder / "words.py").write_text("WORD = 'old'")
    project.write(start, "[words.WORD, slow.IMPORTER * 0]")
    assert project.settled() == ["old", 0]
    project.write(start, "[words.WORD, slow.IMPORTER]")
    (_, importer), _ = project.run()
    words.write_text("WORD = 'new'")
    assert project.run() == [["new", importer], True]


@pytest.mark.parametrize(
    "change",
    [
        "os.environ['MODE'] = 'second'",
        "os.chdir('inner')",
        "sys.path.append('extra')",
        "settings.VALUES['key'] = 1",
        "open('reader.ini', 'w').write('read on import')",
    ],
)
def test_a_library_finds_what_the_code_did_before_importing_it(project, change):
    seen = "[reader.SEEN, before, os.getenv('BY_READER')]"
    (project.folder / "reader.ini").unlink(missing_ok=True)
    project.write(READER, seen)
    first = project.settled()
    project.write(READER.replace("import reader", f"{change}\nimport reader"), seen)
    assert project.run()[0] == project.bare() != first
    (project.folder / "reader.ini").unlink(missing_ok=True)


def test_libraries_are_imported_in_the_order_of_todays_code(project):
    seen = "[it for it in __import__('sys').modules if it in ('slow', 'settings')]"
    project.write("import slow\nimport settings", seen)
    assert project.settled() == ["slow", "settings"]
    project.write("import settings\nimport slow", seen)
    assert project.settled() == ["settings", "slow"]
    project.write("import settings\nimport settings as slow\nslow.IMPORTER = 0", seen)
    assert project.run()[0] == ["settings"]


@pytest.mark.parametrize(
    ("library", "seen"),
    [
        ("threaded", "threaded.it.is_alive()"),
        ("opener", "os.read(opener.it, 4).hex()"),
        ("seeder", "seeder.numpy.random.random()"),
    ],
)
def test_an_import_that_copies_could_not_share_is_made_by_each_run(project, library, seen):
    project.write(f"import upgraded\nimport {library}\nimport slow", seen, "upgraded")
    assert [project.settled(), True] == project.run()
    assert f"has to import {library}," in project.product.printed


def test_random_numbers_differ_between_runs(project):
    start = "import slow\nimport numpy.random, random, reader\nimport drawer"
    project.write(start, "0")
    project.settled()
    project.write(start, "[random.random(), numpy.random.random(), reader.generator.random(), drawer.it]")
    (one, is_shared), (other, _) = project.run(), project.run()
    assert is_shared and not set(one) & set(other)


def test_a_variable_that_is_new_each_time_reaches_the_library(project):
    start = "import os, upgraded\nos.environ['MODE'] = str(os.getpid())\nimport reader"
    project.write(start, "reader.SEEN[0] == str(os.getpid())", "upgraded")
    assert project.settled() is True
    assert "finds other variables or files each time" in project.product.printed


def test_project_code_that_a_library_imports_is_todays(project):
    (plugin := project.folder / "plugin.py").write_text("WORD = 'old'")
    project.write("import upgraded\nimport plugins\nimport slow", "plugins.plugin.WORD", "upgraded")
    assert project.settled() == "old"
    plugin.write_text("WORD = 'new'")
    assert project.run() == ["new", True]


def test_a_library_that_is_upgraded_or_hidden_by_a_project_file_is_not_kept(project):
    project.write("import upgraded", "upgraded.WORD", "upgraded")
    assert project.settled() == "installed"
    (project.env["PYTHONPATH"] / "upgraded.py").write_text(SLOW.replace("installed", "a newer one"))
    project.write("import upgraded  # saved again", "upgraded.WORD", "upgraded")
    assert project.settled() == "a newer one"
    (hiding := project.folder / "upgraded.py").write_text("IMPORTER, WORD = 0, 'of the project'")
    project.write("import upgraded", "upgraded.WORD", "upgraded")
    assert project.run()[0] == project.bare() == "of the project"
    hiding.unlink()


def test_forks_of_a_recorded_program_share_its_libraries(project):
    program = """
import os, slow
from langgraph.graph import START, StateGraph
def look(state):
    return {"is_shared": slow.IMPORTER != os.getpid()}
graph = StateGraph(dict).add_node(look).add_edge(START, "look").compile(name="program")
if __name__ == "__main__":
    import forkpoint
    forkpoint.record()
    graph.invoke({})
"""
    (project.folder / "program.py").write_text(program)
    env = environment(**project.env, FORKPOINT_SPOOL=project.product.data / "spool")
    subprocess.run([sys.executable, "program.py"], cwd=project.folder, env=env, check=True)
    query = "select id::text from runs_run where agent <> 'agent' and status = 'finished'"
    run = Run(project.product, {"id": until(lambda: project.product.sql(query))[0][0]}).read()
    forks = [run.fork(run.before("look")).wait("finished") for _ in range(2)]
    assert [it.output["is_shared"] for it in (run, *forks)] == [False, False, True]
