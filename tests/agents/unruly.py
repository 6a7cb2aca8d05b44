"""Graphs that hang, want a terminal, or show when a step starts again."""

import os
import re
import sqlite3
import time

import smolagents
from agent_shapes import Lines
from fakes import wait_for
from graph_shapes import chain
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import tool
from langgraph.types import interrupt

FIRST = "first", lambda state: {"trail": []}


def hang():
    """It never gives up the GIL, so every thread of the process stops."""
    re.match(r"(a+)+$", "a" * 64 + "b")


def log(settings, line):
    with open(f"{settings['folder']}/log", "a") as file:
        file.write(f"{line} {os.getpid()}\n")


@tool
def ping() -> str:
    """Answers at once."""
    return "pong"


@tool
def pay() -> str:
    """Is held for approval."""
    return "paid"


def runaway(settings):
    """Prints when the file `print` exists, or calls tools from a thread when `call` does. It hangs once `hang` does."""
    folder = settings["folder"]

    def keep_calling():
        wait_for(f"{folder}/call")
        while True:
            ping.invoke({})

    def node(state):
        ContextThreadPoolExecutor().submit(keep_calling)
        log(settings, "began")
        while not os.path.exists(f"{folder}/hang"):
            if os.path.exists(f"{folder}/print"):
                print("Matching …")
            time.sleep(0.01)
        log(settings, "hangs")
        hang()

    return chain(FIRST, ("matching", node))


def counted(settings):
    """Its middle step logs each start, then waits for the file `gate`, a person or a breakpoint inside it."""

    def middle(state):
        log(settings, "began")
        wait_for(settings.get("gate"))
        if settings.get("asks"):
            interrupt("Go on?")
        return {"trail": [pay.invoke({}), *chain("inner", "deeper").invoke({"trail": []})["trail"]]}

    return chain(FIRST, ("middle", middle), "last")


def prompting(settings):
    @tool
    def ask() -> str:
        """Reads from the terminal."""
        return input("Sure? ")

    def node(state):
        if settings["reads"] == "breakpoint":
            breakpoint()
        elif settings["reads"] == "input":
            input("Sure? ")
        else:
            try:
                ask.invoke({})
            except EOFError as error:
                return {"trail": [str(error)]}
        return {"trail": ["went on"]}

    return chain(("node", node))


def make(config):
    settings = config["configurable"]
    return (runaway if settings.get("runaway") else counted)({"folder": "", **settings})


def coder(config):
    """Keeps an open connection in a variable, across a call that can be held."""

    @smolagents.tool
    def connect() -> object:
        """Opens a database."""
        return sqlite3.connect(":memory:", check_same_thread=False)

    @smolagents.tool
    def pay() -> str:
        """Is held for approval."""
        return "paid"

    code = ["db = connect()", "pay()", "final_answer(db.execute('select 42').fetchone()[0])"]
    return smolagents.CodeAgent([connect, pay], Lines(code))
