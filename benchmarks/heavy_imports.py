"""Forks of an agent whose libraries are slow to import."""

from __future__ import annotations

import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.figures import Figure
from tests.support.product import Product, replace, until

FORKS, SECONDS = 20, 10
_LIBRARY = f"import time\nend = time.process_time() + {SECONDS}\nwhile time.process_time() < end:\n    pass\n"
_IMPORTS = {
    f"a library that takes {SECONDS} s": ["slow_library"],
    "five real libraries": ["pandas", "matplotlib.pyplot", "langchain_openai", "anthropic", "deepagents"],
}
_AGENT = """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    text: str

def answer(state):
    return {"text": state["text"] + " before"}

graph = StateGraph(State).add_node(answer).add_edge(START, "answer").compile()
"""


def measure() -> list[Figure]:
    return [figure for name, modules in _IMPORTS.items() for figure in _of(name, modules)]


def _of(name: str, modules: list[str]) -> list[Figure]:
    """Each time runs from the first request until the last fork, which has one step, has finished."""
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary)).chmod(0o755)  # under root, PostgreSQL runs as another user
        packages, agent = folder / "site-packages", folder / "project/agent.py"
        for made in (packages, agent.parent):
            made.mkdir()
        (packages / "slow_library.py").write_text(_LIBRARY)
        agent.write_text("".join(f"import {it}\n" for it in modules) + _AGENT)
        with Product("agent.py:graph", data=folder / "data", cwd=agent.parent, env={"PYTHONPATH": packages}) as product:
            until(lambda: not product.items("/agents")[0]["error"], "the agent to load")
            run = product.finished(product.items("/agents")[0]["name"], {"text": "run"})
            at_first, later = _forks(run, FORKS, "before"), _forks(run, FORKS, "before")
            agent.write_text(agent.read_text().replace("before", "after"))
            return [
                Figure(f"{name}: {FORKS} forks at once, as soon as the agent has loaded", at_first, "s"),
                Figure(f"{name}: {FORKS} more", later, "s"),
                Figure(f"{name}: a fork just after an edit", _forks(run, 1, "after"), "s"),
            ]


def _forks(run: Any, count: int, word: str) -> float:
    def fork(index: int) -> None:
        assert run.fork(number, replace("/text", str(index))).wait("finished").output == {"text": f"{index} {word}"}

    number, started = run.before("answer"), time.perf_counter()
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(fork, range(count)))
    return time.perf_counter() - started
