"""100 files of 20 steps under pytest, against the same runs of the bare agent under pytest."""

from __future__ import annotations

import shutil
import tempfile
from pathlib import Path

from benchmarks import ours
from benchmarks.figures import Figure, timed
from tests.support.product import Product
from tests.support.run_files import exported, under_pytest

FILES = 100
_AGENTS = {"talker": "one node", "tool_user": "create_agent"}
_BARE = f"""
import pytest
from agent import graph

@pytest.mark.parametrize("at", range({FILES}))
def test_bare(at):
    assert len(graph.invoke({{"messages": [f"question {{at}}"]}})["messages"]) > 20
"""


def measure() -> list[Figure]:
    return [figure for agent, title in _AGENTS.items() for figure in _of(agent, title)]


def _of(agent: str, title: str) -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        shutil.copy(ours.AGENTS / f"{agent}.py", folder / "agent.py")
        (folder / "test_bare.py").write_text(_BARE)
        (folder / "tests").mkdir()
        with Product("agent.py:graph", data=folder / "data") as product:
            for at in range(FILES):
                run = product.finished("graph", {"messages": [f"question {at}"]})
                (folder / f"tests/{at}.forkpoint").write_bytes(exported(run))

        def run_all(tests: str) -> None:
            code, printed = under_pytest("-q", tests, cwd=folder)
            assert code == 0 and f"{FILES} passed" in printed, printed

        bare, replayed = (timed(lambda tests=tests: run_all(tests)) / 1000 for tests in ("test_bare.py", "tests"))
    return [
        Figure(f"{title}: {FILES} bare runs", bare, "s"),
        Figure(f"{title}: {FILES} files", replayed, "s"),
        Figure(f"{title}: the goal, three times the bare runs and two seconds", 3 * bare + 2, "s"),
    ]
