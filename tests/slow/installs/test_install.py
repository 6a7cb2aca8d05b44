"""The wheel, PostgreSQL from conda-forge, and agents on the oldest and newest supported smolagents."""

import os
import re
import zipfile

import psutil
import pytest

from tests.support.environments import environment_with, uv
from tests.support.product import COUNTER, ROOT, Product, replace

SMOL = """
from smolagents import ChatMessage, CodeAgent, Model

class Lines(Model):
    def generate(self, messages, **options):
        first, last = "said = junior(task='go')", "final_answer(said.split()[-1])"
        if self.model_id == "junior":
            first, last = "rate = 2\\ndef scaled(x):\\n    return x * rate", "final_answer(scaled(3))"
        return ChatMessage("assistant", f"<code>\\n{first if len(messages) < 3 else last}\\n</code>")

junior = CodeAgent([], Lines(model_id="junior"), name="junior", description="Helps.")
agent = CodeAgent([], Lines(model_id="boss"), managed_agents=[junior])
"""


def test_the_wheel_runs_outside_the_checkout(tmp_path):
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if ".dist-info" not in name} == {"debugger", "forkpoint", "runs"}
    assert "forkpoint/__main__.py" in names and not {"debugger/__init__.py", "runs/__init__.py"} & set(names)

    environment_with(tmp_path / "my tools", "--constraint", ROOT / "constraints.txt", wheel)
    (tmp_path / "project/debugger").mkdir(parents=True)
    (tmp_path / "project/debugger/__init__.py").write_text("raise SystemExit('the wrong debugger')")
    (tmp_path / "project/runs").mkdir()
    (tmp_path / "project/runs/models.py").write_text("raise SystemExit('the wrong runs')")
    options = {"command": [tmp_path / "my tools/bin/forkpoint"], "env": {"PYTHONPATH": "."}, "first_start": True}
    with (
        Product(data=tmp_path / "data", cwd=tmp_path / "project", **options) as product,
        product.signed_in() as pages,
    ):
        run = product.finished("trip-planner", {"task": "Book the cheapest hotel in Boston."})
        assert "Harbor Hostel" in run.fork(2).wait("finished").output
        boxed = {"agent": "trip-planner", "input": {"task": "Go."}, "sandbox": True}
        assert "forkpoint[sandbox]" in product.ask("POST", "/runs", boxed, 422)["detail"]
        script = re.search(r'"(/static/\w+/js/run\.js)"', pages.get(f"{run.path}/").text)[1]
        assert pages.get(script).status_code == 200


@pytest.mark.parametrize("version", ["1.24.0", "1.26.*"])
def test_agents_run_on_the_projects_own_smolagents(tmp_path, version):
    installed = environment_with(tmp_path / "env", f"smolagents=={version}")
    (tmp_path / "team.py").write_text(SMOL)
    with Product("team.py:agent", "--python=env/bin/python", data=tmp_path / "data") as product:
        parent = product.finished("agent", {"task": "Go."})
        assert {parent.fork(row["number"]).wait("finished").output for row in parent.checkpoints()} == {"6"}
        assert parent.fork(4, replace("/variables/rate", 10)).wait("finished").output == "30"
        boxed = product.finished("agent", {"task": "Go."}, sandbox=True)
        assert boxed.fork(4, replace("/variables/rate", 10)).wait("finished").output == "30"
    assert sorted(path.name for path in tmp_path.glob("env/lib/*/site-packages/*.dist-info")) == installed
    assert not any(name.startswith("langgraph") for name in installed)


def test_without_postgresql_on_the_machine_it_comes_from_conda_forge(tmp_path):
    with Product(COUNTER, data=tmp_path / "data", env={"FORKPOINT_POSTGRES_BIN": "conda-forge"}) as product:
        assert product.finished("graph").output == {"n": 3}
        server = next(child for child in psutil.Process(product.process.pid).children() if child.name() == "postgres")
        assert (
            "forkpoint/postgresql-18" in server.cmdline()[0]
            and server.uids().real == (os.getuid() or server.uids().real) != 0
        )
