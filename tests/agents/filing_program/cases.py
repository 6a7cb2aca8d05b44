"""Each argument names a function here, whose runs write files. It prints what the function returns."""

import asyncio
import fcntl
import json
import logging
import os
import queue
import shutil
import sqlite3
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import TypedDict

import aiosqlite
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

import forkpoint

if os.environ.get("FORKPOINT_SPOOL"):
    forkpoint.record()


class State(TypedDict):
    name: str
    email: str


def graph_of(*steps, saver=None):
    def node(step):
        async def later(state):
            await step()

        return later if asyncio.iscoroutinefunction(step) else lambda state: (step(), None)[1]

    nodes = [(f"step{at}", node(it)) for at, it in enumerate(steps)]
    return StateGraph(State).add_sequence(nodes).add_edge(START, "step0").compile(saver)


def run(name, *steps, email=""):
    graph_of(*steps).invoke({"name": name, "email": email})


def append(name, text):
    with open(name, "a") as file:
        file.write(text)


def beside(work):
    """In a thread that is no part of the caller's step."""
    done = threading.Event()
    _requests.put((work, done))
    assert done.wait(30)


def _serve():
    while True:
        work, done = _requests.get()
        work()
        done.set()


_requests = queue.Queue()
threading.Thread(target=_serve, daemon=True).start()


def shared_database(name):
    database = sqlite3.connect(name, check_same_thread=False)
    database.execute("create table words (word)")

    def insert(word, commits=True):
        database.execute("insert into words values (?)", [word])
        if commits:
            database.commit()

    return database, insert


def taking_turns():
    _, insert = shared_database("turns.db")

    def add(word):
        append("turns.txt", f"{word} ")
        insert(word)

    def step():
        add("a1")
        beside(lambda: run("turns b", lambda: add("b")))
        beside(lambda: add("handler"))
        add("a2")

    run("turns a", step, lambda: beside(lambda: add("late")))
    run("turns reader", lambda: beside(lambda: add("unread")))


def kept_open():
    kept = []

    def add(word):
        kept[:] = kept or [open("kept.txt", "a", buffering=1)]  # noqa: SIM115
        print(word, file=kept[0])

    run("kept first", lambda: add("opened"), lambda: add("first"))
    run("kept alone", lambda: add("alone"))
    run("kept reader", str)
    run("kept a", lambda: (add("a"), beside(lambda: run("kept b", lambda: add("b")))))
    run("kept after", lambda: add("after"))
    kept[0].close()


def newer_python():
    """One whose connections cannot be heard."""
    import_module("forkpoint.integrations.files.observing.sqlite_methods").NEWEST_PYTHON = (3, 0)
    _, insert = shared_database("newer.db")
    run("newer", lambda: insert("one"))
    return type(vars(sqlite3.Connection)["execute"]).__name__


def one_transaction():
    _, insert = shared_database("one.db")
    run("one a", lambda: (insert("a", commits=False), beside(lambda: run("one b", lambda: insert("b")))))


def unheard_writer():
    def step():
        descriptor = os.open("raw.txt", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        beside(lambda: run("raw b", lambda: append("raw.txt", "b")))
        os.write(descriptor, b"a")
        os.close(descriptor)

    run("raw a", step)


def other_process():
    def work():
        if (child := os.fork()) == 0:
            run("process b", lambda: append("workers.txt", "b"))
            os._exit(0)
        os.waitpid(child, 0)

    run("process a", lambda: (append("workers.txt", "a"), beside(work)))


def crowd():
    (_, insert), lock = shared_database("crowd.db"), threading.Lock()

    def add(word):
        append("crowd.txt", f"{word} ")
        with lock:
            insert(word)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda it: run(it, lambda: add(it), lambda: add(it)), [f"crowd{at}" for at in range(30)]))


def lifespan():
    async def main():
        async with aiosqlite.connect("async.db") as database:

            async def insert(word):
                await database.execute("create table if not exists words (word)")
                await database.execute("insert into words values (?)", [word])
                await database.commit()

            async def step():
                await insert("step")

            await insert("start")
            await graph_of(step).ainvoke({"name": "lifespan"})

    asyncio.run(main())


def checkpointer():
    with SqliteSaver.from_conn_string("saver.db") as saver:
        graph_of(str, str, saver=saver).invoke({"name": "saver"}, {"configurable": {"thread_id": "1"}})


def command():
    run("command", lambda: subprocess.run("echo made > made.txt", shell=True, check=True))


def sizes():
    Path("large.txt").write_bytes(b"x" * 200_000)
    (log := logging.getLogger("sizes")).addHandler(logging.FileHandler("events.txt"))
    run("sizes", lambda: (append("large.txt", "y"), log.error("y"), append("small.txt", "y")))


def private():
    def other():
        return "@".join(["somebody", "else.example\n"])  # the code and its closures are recorded too

    Path("customers.txt").write_text(other())
    Path("prompt.txt").write_text(other())

    def step():
        append("customers.txt", "new\n")
        append("letter.txt", f"To ann@example.com, with {os.environ['SERVICE_API_KEY']}\n")
        append("shared.txt", "mine\n")
        Path("blob.bin").write_bytes(b"\0ann@example.com")
        shutil.copy("customers.txt", "copy.txt")
        os.rename("prompt.txt", "renamed.txt")
        beside(lambda: append("shared.txt", other()))

    run("private", step, lambda: (append("letter.txt", "Bye\n"), append("shared.txt", "!")), email="ann@example.com")


def objects():
    """All that the program can tell of its files and connections."""
    seen = []

    def failure(work):
        try:
            work()
        except Exception as error:
            frames = [it.name for it in traceback.extract_tb(error.__traceback__)]
            seen.append([repr(error), frames if sys.version_info >= (3, 11) else None])

    @tool
    def use() -> str:
        """Uses them."""
        with open("objects.txt", "w") as file, open("objects.bin", "wb") as binary:
            seen.extend([repr(file), repr(type(binary)), vars(file), file.write("é"), type(file.write).__name__])
            failure(lambda: file.write(b""))
            fcntl.lockf(binary, fcntl.LOCK_EX)
            binary.write(b"locked")
            inner.invoke({})
            code = "import fcntl; fcntl.lockf(open('objects.bin', 'ab'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
            seen.append(subprocess.run([sys.executable, "-c", code], capture_output=True).returncode)
        failure(lambda: file.write(""))
        failure(lambda: open("no/such", "w"))  # noqa: SIM115
        failure(lambda: os.rename("no", "such"))
        open("dropped.txt", "w").write("at once")  # noqa: SIM115
        seen.append(Path("dropped.txt").read_text())
        with open("buffered.txt", "w") as file:
            file.write("not yet")
            inner.invoke({})
            seen.append(Path("buffered.txt").read_text())
        database = sqlite3.connect("objects.db")
        database.set_trace_callback(seen.append)
        seen.extend([type(database) is sqlite3.Connection, repr(type(database.execute("create table t (x unique)")))])
        failure(lambda: database.executemany("insert into t values (?)", [[1], [1]]))
        failure(lambda: database.execute(None))
        database.close()
        failure(database.commit)
        return ""

    @tool
    def inner() -> str:
        """Its start and end make the recorder read the files."""
        return ""

    run("objects", lambda: use.invoke({}))
    return seen


if __name__ == "__main__":
    print(json.dumps({name: globals()[name]() for name in sys.argv[1:]}))
