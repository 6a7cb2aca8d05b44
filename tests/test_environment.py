"""An agent sees the environment that it would see under plain `python`, whatever Forkpoint loaded ahead of it."""

import importlib
import json
import os
import subprocess
import sys

import pytest

from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries
from runs.projects import environment as project_environment
from runs.projects import targets
from tests.support.product import Product, environment

DOTENV = "DB_HOST=prod.example\nDATABASE_URL=postgresql://${DB_HOST}/shop\n"
ENDING = """
import json, os
from langgraph.func import entrypoint
graph = entrypoint()(lambda given: [{}])
print(json.dumps(graph.invoke({{}})))
"""
LOAD = "import os\nfrom dotenv import load_dotenv\n"
HUB = "from huggingface_hub import constants\n"
SETTINGS = "os.environ.update(HF_HUB_OFFLINE='1', HF_HOME='own-home')\n"
URL, CONSTANTS = "os.environ.get('DATABASE_URL')", "constants.HF_HUB_OFFLINE, constants.HF_HOME"
SCRIPTS = {
    "loads": (f"{LOAD}load_dotenv()", URL),
    "loads_another": (f"{LOAD}load_dotenv('.env.staging')", f"os.environ['DB_HOST'], {URL}"),
    "sets_then_loads": (f"{LOAD}os.environ['DB_HOST'] = 'own.example'\nload_dotenv()", URL),
    "sets_then_imports": (f"import os\n{SETTINGS}{HUB}", CONSTANTS),
    "sets_then_imports_another": (
        f"import os\n{SETTINGS}import smolagents\nos.environ['HF_HOME'] = 'late'\n{HUB}",
        CONSTANTS,
    ),
    "imports_then_sets": (f"import os\n{HUB}{SETTINGS}", CONSTANTS),
    "imports_in_a_step": (f"import os\n{SETTINGS}", "__import__('huggingface_hub.constants').constants.HF_HOME"),
}
UNSTEADY = (f"import os\nos.environ['HF_HOME'] = f'home-{{os.getpid()}}'\n{HUB}", CONSTANTS)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    (folder / ".env").write_text(DOTENV)
    (folder / ".env.staging").write_text("DB_HOST=staging.example\n")
    scripts = {**SCRIPTS, "unsteady": UNSTEADY}
    for name, (start, seen) in scripts.items():
        (folder / f"{name}.py").write_text(start + ENDING.format(seen))
    with Product(*(f"{name}.py" for name in scripts), data=folder / "data") as product:
        yield product


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_sees_what_it_sees_under_python(served, name):
    bare = subprocess.check_output([sys.executable, f"{name}.py"], cwd=served.data.parent, env=environment())
    run = served.finished(name)
    assert (run.output, run["warnings"]) == (json.loads(bare), [])


def test_a_value_that_is_new_each_time_is_named(served):
    assert "gives HF_HOME another value each time, and huggingface_hub" in served.finished("unsteady")["warnings"][0]


@pytest.mark.parametrize(("argument", "host"), [("agent.py", "staging.example"), (".", "prod.example")])
def test_a_variable_in_a_value_follows_the_files_precedence(tmp_path, monkeypatch, argument, host):
    (tmp_path / ".env").write_text(DOTENV)
    (tmp_path / "agent.py").touch()
    (tmp_path / "langgraph.json").write_text('{"graphs": {"agent": "agent.py:graph"}, "env": ".env"}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DB_HOST", "staging.example")
    variables = project_environment.of(targets.resolve([argument], sys.executable)[0]).variables
    assert (variables["DB_HOST"], variables["DATABASE_URL"]) == (host, f"postgresql://{host}/shop")


@pytest.fixture
def preload(tmp_path, monkeypatch):
    """Preloads a package that reads READ and fills in WRITTEN."""
    (tmp_path / "preloaded_package").mkdir()
    (tmp_path / "preloaded_package/__init__.py").write_text("from . import inner")
    inner = "import os\nREAD = os.getenv('READ')\nos.environ.setdefault('WRITTEN', 'by the library')"
    (tmp_path / "preloaded_package/inner.py").write_text(inner)
    monkeypatch.syspath_prepend(tmp_path)

    def load(overrides):
        libraries = PreloadedLibraries(overrides)
        with libraries.noting():
            importlib.import_module("preloaded_package")
        return libraries

    yield load
    os.environ.pop("WRITTEN", None)
    del sys.modules["preloaded_package"], sys.modules["preloaded_package.inner"]


def needed(libraries, code):
    asked = []
    with libraries.following(lambda overrides, reads: asked.append(overrides)) as finish:
        exec(code, {})
        finish()
    return asked


def test_an_agent_that_sets_nothing_needs_no_other_server_and_gets_a_librarys_writes_on_import(preload):
    libraries = preload({})
    assert (needed(libraries, "pass"), os.getenv("WRITTEN")) == ([], None)
    assert (needed(libraries, "import preloaded_package"), os.getenv("WRITTEN")) == ([], "by the library")


def test_an_override_is_read_by_its_module_and_is_dropped_when_the_code_no_longer_sets_it(preload, monkeypatch):
    libraries = preload({"preloaded_package.inner": {"READ": "set"}})
    assert (sys.modules["preloaded_package.inner"].READ, os.getenv("READ")) == ("set", None)
    assert needed(libraries, "import preloaded_package") == [{}]
    os.environ.pop("WRITTEN")
    monkeypatch.setenv("READ", "set")
    assert needed(libraries, "import preloaded_package") == []
