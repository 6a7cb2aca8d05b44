"""A project may have modules of its own called `runs`, `debugger` or `forkpoint`."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.product import FORKPOINT, ROOT, Product, environment

INSTALLED = (str(Path(sys.executable).with_name("forkpoint")),)
AGENT = """
import debugger
import forkpoint
from langgraph.graph import START, StateGraph
from runs.models import OWNER

def report(state):
    return {"runs": OWNER, "debugger": debugger.OWNER, "forkpoint": forkpoint.__file__}

graph = StateGraph(dict).add_node(report).add_edge(START, "report").compile()
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/runs").mkdir(parents=True)
    (tmp_path / "project/runs/__init__.py").touch()
    for name in ("runs/models.py", "debugger.py"):
        (tmp_path / "project" / name).write_text("OWNER = 'the project'")
    (tmp_path / "project/agent.py").write_text(AGENT)
    return tmp_path / "project"


def test_importing_the_library_loads_nothing_heavy():
    code = "import sys, forkpoint; print(*{name.partition('.')[0] for name in sys.modules})"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).split()
    assert "forkpoint" in loaded
    assert not {"django", "psycopg", "langgraph", "langchain_core", "smolagents", "runs", "debugger"} & set(loaded)


@pytest.mark.parametrize("command", [INSTALLED, (sys.executable, "-m", "forkpoint")], ids=["script", "module"])
def test_the_command_ignores_the_projects_runs_and_debugger(project, command):
    said = subprocess.check_output([*command, "--version"], cwd=project, env=environment(PYTHONPATH="."), text=True)
    assert said.startswith("forkpoint 0.")


@pytest.mark.parametrize(
    ("command", "path", "has_library"),
    [(INSTALLED, ".", False), (INSTALLED, None, True), (FORKPOINT, ".", True)],
    ids=["on the path", "another library in the folder", "another library on the path"],
)
def test_an_agent_gets_the_projects_modules_and_the_workers_library(project, command, path, has_library):
    if has_library:
        (project / "forkpoint").mkdir()
        (project / "forkpoint/__init__.py").write_text("raise SystemExit('the wrong forkpoint')")
    options = {"data": project.parent / "data", "cwd": project, "command": command, "env": {"PYTHONPATH": path}}
    with Product("agent.py:graph", **options) as product, product.signed_in() as pages:
        run = product.finished("graph")
        expected = {"runs": "the project", "debugger": "the project", "forkpoint": str(ROOT / "forkpoint/__init__.py")}
        assert run.output == run.fork(1).wait("finished").output == expected
        assert pages.get(f"{run.path}/").status_code == 200
