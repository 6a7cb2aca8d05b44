"""A run's inputs are in the value store: once each, safe from the sweeper, and with no secret readable."""

import gzip
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.releases.keep import HERE as RELEASES
from tests.releases.keep import named
from tests.support.product import FORKPOINT, Product, environment, until
from tests.support.stored import everything_stored

WORKERS_KEY = "only-the-worker-0123456789"
CHAT = """
import operator, os
from typing import Annotated, TypedDict
from langgraph.graph import START, StateGraph

os.environ["CHAT_API_KEY"] = "9876543210-rekrow-eht-ylno"[::-1]

class State(TypedDict):
    said: Annotated[list, operator.add]
    heard: list

def listen(state):
    return {"heard": [text[:-41:-1] for text in state["said"]]}

graph = StateGraph(State).add_node(listen).add_edge(START, "listen")
"""


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chat")
    (folder / "chat.py").write_text(CHAT)
    with Product("chat.py:graph", data=folder / "data") as running:
        yield running
    assert "Traceback" not in running.printed, running.printed


def picture(seed):
    return random.Random(seed).randbytes(5000).hex()


def heard(run):
    return [text[::-1] for text in run.wait("finished").output["heard"]]


def exported_inputs(run):
    (item,) = run.product.ask("GET", f"{run.path}/export")["runs"]
    return [item["input"], *(turn["input"] for turn in item["turns"])]


def command(product, *arguments):
    arguments = [*FORKPOINT, *arguments, f"--data={product.data}"]
    return subprocess.check_output(arguments, env=environment(), text=True)


def test_each_input_is_stored_once_and_is_exported_and_replayed(chat):
    pictures = [picture(seed) for seed in range(3)]
    run = chat.finished("graph", {"said": pictures[:1]})
    for text in pictures[1:]:
        run.do("continue", {"input": {"said": [text]}}).wait("finished")
    assert heard(run) == heard(run.fork(run.before("listen", 2))) == [text[-40:] for text in pictures]
    assert exported_inputs(run) == [{"said": [text]} for text in pictures]
    assert command(chat, "replay", run.id).startswith("The same")
    stored = everything_stored(chat)
    assert [stored.count(text.encode()) for text in pictures] == [1, 1, 1]


def test_a_secret_that_only_the_worker_knows_leaves_every_blob(chat):
    texts = [f"{picture(seed)} {WORKERS_KEY}" for seed in ("first", "second")]
    run = chat.finished("graph", {"said": texts[:1]})
    run.do("continue", {"input": {"said": texts[1:]}})
    assert heard(run) == [text[-40:] for text in texts]
    until(lambda: WORKERS_KEY.encode() not in everything_stored(chat), "the sweep")
    assert exported_inputs(run) == [{"said": [it.replace(WORKERS_KEY, "[secret CHAT_API_KEY]")]} for it in texts]
    assert command(chat, "replay", run.id).startswith("The same")


def test_an_input_outlasts_a_sweep_that_had_found_its_blob_unused(chat):
    text = picture("unused")
    insert = "insert into runs_blob (digest, data, session) values (left(encode(sha256(%s), 'hex'), 32), %s, 0)"
    waiting = "select 1 from pg_locks where relation = 'runs_pin'::regclass and not granted"
    with ThreadPoolExecutor() as pool, psycopg.connect(chat.database) as sweeper:
        sweeper.execute("lock table runs_pin in share mode")
        chat.sql(insert, *[json.dumps(text).encode()] * 2)
        starting = pool.submit(chat.start, "graph", {"said": [text]})
        until(lambda: chat.sql(waiting), "the web process to wait for the sweep")
        sweeper.execute("delete from runs_blob where data = %s", [json.dumps(text).encode()])
    assert heard(starting.result()) == [text[-40:]]


def test_the_first_releases_inputs_become_cells(chat, tmp_path):
    first, turns = {"messages": [picture("old")], "#": [None] * 1100}, [[9 + n, {"n": n}] for n in range(40)]
    with chat.another_database("old_inputs") as database:
        with psycopg.connect(database) as connection:
            connection.execute(json.loads(gzip.decompress((RELEASES / "0.1.0.json.gz").read_bytes()))["sql"])
            change = "update public.runs_run set {} where name = '{}'".format
            connection.execute(change("input = %s, turns = %s", "first"), [json.dumps(first), json.dumps(turns)])
            queued = json.dumps({"input": {"task": picture("queued")}})
            connection.execute(change("pending = %s, status = 'queued'", "coder"), [queued])
        with Product(RELEASES, data=tmp_path / "data", env={"FORKPOINT_DATABASE_URL": database}) as opened:
            assert exported_inputs(named(opened, "first")) == [first, *(given for _, given in turns)]
            coder = named(opened, "coder").rest()
            assert picture("queued") in json.dumps(coder.state(coder.checkpoints()[-1]["number"]))
            assert everything_stored(opened).count(json.dumps(picture("queued")).encode()) == 1
            assert not opened.sql("select 1 from runs_run where length(input || turns) > 240 or pending is not null")
