"""Graphs whose nodes and tools use files. A test copies this into a folder of its own, which is the working folder."""

import operator
import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Annotated, TypedDict

from fakes import wait_for
from langchain_core.tools import tool
from langgraph.func import task
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    word: str
    seen: Annotated[list, operator.add]


def append(name, text):
    with open(name, "a") as file:
        file.write(f"{text}\n")


def sql(name, statement, *values):
    with closing(sqlite3.connect(name)) as database, database:
        return [list(row) for row in database.execute(statement, values)]


def look():
    """The text of each file under the current folder."""
    return {
        str(path): path.read_text() for path in sorted(Path().rglob("*")) if path.is_file() and path.suffix != ".db"
    }


@tool
def run_code(code: str) -> str:
    """Runs the code."""
    exec(code, globals())
    return "done"


@task
def in_a_task(code):
    exec(code, globals())


def chain(*steps, **extra):
    """Each step is a block of code, which can use `word` and call `see`. A list of them runs in parallel."""
    graph, before = StateGraph(State), [START]
    for number, step in enumerate(steps):
        blocks = step if isinstance(step, list) else [step]
        names = [f"step{number}{'abc'[at] if len(blocks) > 1 else ''}" for at in range(len(blocks))]
        for name, code in zip(names, blocks, strict=True):
            graph.add_node(name, _node(code, extra))
            graph.add_edge(before if len(before) > 1 else before[0], name)
        before = names
    return graph.compile()


def _node(code, extra):
    def node(state):
        seen = []
        given = {"word": state.get("word"), "see": seen.append, "os": os, "interrupt": interrupt, "wait_for": wait_for}
        exec(code, {**globals(), **given, **extra})
        return {"seen": seen}

    return node


def make(config):
    """`folder` is the part of the working folder that the run uses."""
    settings = config["configurable"]
    os.chdir(Path(__file__).parent / settings.get("folder", ""))
    return chain(*settings.get("steps", ["pass"]))
