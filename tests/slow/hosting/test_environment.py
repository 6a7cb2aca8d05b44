"""An agent sees the environment that it would see under plain `python`, whatever Forkpoint loaded ahead of it."""

import json
import subprocess
import sys

import pytest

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
