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
_BARE = f"""
import pytest
from talker import graph

@pytest.mark.parametrize("at", range({FILES}))
def test_bare(at):
    assert len(graph.invoke({{"messages": [f"question {{at}}"]}})["messages"]) == 21
"""


def measure() -> list[Figure]:
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        shutil.copy(ours.AGENTS / "talker.py", folder)
        (folder / "test_bare.py").write_text(_BARE)
        (folder / "tests").mkdir()
        with Product("talker.py:graph", data=folder / "data") as product:
            for at in range(FILES):
                run = product.finished("graph", {"messages": [f"question {at}"]})
                (folder / f"tests/{at}.forkpoint").write_bytes(exported(run))

        def run_all(tests: str) -> None:
            code, printed = under_pytest("-q", tests, cwd=folder)
            assert code == 0 and f"{FILES} passed" in printed, printed

        bare, replayed = (timed(lambda tests=tests: run_all(tests)) / 1000 for tests in ("test_bare.py", "tests"))
    return [Figure(f"{FILES} bare runs under pytest", bare, "s"), Figure(f"{FILES} files under pytest", replayed, "s")]
