"""A program whose steps write files, some through what it opened before the recording began."""

import csv
import json
import os
import sqlite3
import sys
from contextlib import closing
from os import replace
from pathlib import Path
from typing import TypedDict

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

import forkpoint

journal = open("journal.txt", "a", buffering=1)  # noqa: SIM115
database = sqlite3.connect("orders.db", check_same_thread=False)
database.execute("pragma journal_mode = wal")
database.execute("create table if not exists words (word)")
forkpoint.record()
table = open("table.csv", "a", buffering=1, newline="")  # noqa: SIM115
rows = csv.writer(table, lineterminator="\n")


class State(TypedDict):
    word: str
    seen: dict


def add(word):
    with open("report.md", "a") as report:
        report.write(f"{word}\n")
    print(word, file=journal)
    rows.writerow([word])
    with database:
        database.execute("insert into words values (?)", [word])
    with closing(sqlite3.connect("own.db", isolation_level=None)) as own:
        own.cursor().execute("create table if not exists words (word)").execute("insert into words values (?)", [word])


@tool
def stamp(word: str) -> str:
    """Adds it to every file."""
    add(word)
    return os.urandom(4).hex()


def first(state):
    add(state["word"])
    Path("out").mkdir(exist_ok=True)
    Path("out/draft").write_text(state["word"])
    replace("out/draft", "out/last.txt")
    Path("inbox.txt").unlink(missing_ok=True)
    return {}


def second(state):
    stamp.invoke("tool")
    return {}


def look(state):
    seen = {name: Path(name).read_text().split() for name in ("report.md", "journal.txt", "table.csv")}
    with closing(sqlite3.connect("own.db")) as own:
        for name, connection in (("orders.db", database), ("own.db", own)):
            seen[name] = [word for (word,) in connection.execute("select word from words")]
    return {"seen": seen}


graph = StateGraph(State).add_sequence([first, second, look]).add_edge(START, "first").compile(InMemorySaver())

if __name__ == "__main__":
    for thread, word in (it.split(":") for it in sys.argv[1:]):
        print("answer:", json.dumps(graph.invoke({"word": word}, {"configurable": {"thread_id": thread}})["seen"]))
