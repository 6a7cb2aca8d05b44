"""What the programs are built from."""

import operator
import os
import time
from pathlib import Path
from typing import Annotated, TypedDict

from fakes import Chat
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

import forkpoint

IS_BARE = False  # the program runs with no Forkpoint


def record(**options):
    return None if IS_BARE else forkpoint.record(**options)


def chain(*nodes, state=MessagesState, **options):
    builder = StateGraph(state).add_sequence([(it.__name__, it) for it in nodes])
    return builder.add_edge(START, nodes[0].__name__).compile(**options)


def thread(name, **more):
    return {"configurable": {"thread_id": name, **more}}


def spooled():
    try:
        return b"".join(it.read_bytes() for it in Path(os.environ["FORKPOINT_SPOOL"]).glob("*/*.spool"))
    except FileNotFoundError:  # the recorder has just renamed one
        return b""


def wait_until(is_true):
    while not is_true():
        time.sleep(0.01)


class Log(TypedDict, total=False):
    log: Annotated[list, operator.add]
    customer: dict


@tool
def echo(text: str) -> str:
    """Says it again."""
    print(f"echo {text}")
    return text


def talk(state):
    said = echo.invoke(state["messages"][-1].content)
    return {"messages": [Chat().invoke(said)]}
