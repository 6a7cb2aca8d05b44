"""One process records two runs of one graph at once, in PostgreSQL, and nothing of one ends up in the other."""

import asyncio
import contextlib
import contextvars
import json
import operator
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from fakes import Chat
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph

from forkpoint.integrations import langchain, langgraph, stdlib
from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.controls import PostgresControls
from forkpoint.store.postgres.reader import PostgresReader
from forkpoint.store.postgres.writer import PostgresWriter
from tests.support.memory_store import RaisingPolicy
from tests.support.product import PATIENCE, Run

NAMES = ("first", "second")
_COPY = "insert into runs_run select (jsonb_populate_record(run, %s)).* from runs_run as run where id = %s"


class State(TypedDict):
    who: str
    trail: Annotated[list, operator.add]


@tool
def note(text: str) -> str:
    """Gives the text back."""
    return text


@pytest.fixture(autouse=True)
def installed():
    for integration in (stdlib, langgraph, langchain):
        integration.install()
    yield
    for integration in (stdlib, langgraph, langchain):
        integration.uninstall()


@pytest.fixture
def open_session(product, case):
    """Each is of a new run that no worker takes."""
    model = case("unruly.prompting", reads="input").rest()
    with contextlib.ExitStack() as stack:

        def opened():
            key, database = str(uuid.uuid4()), Database(product.database)
            stack.enter_context(contextlib.closing(database.connection))
            blank = {"id": key, "family": key, "status": "draft", "holder": "test", "head": None, "error": None}
            product.sql(_COPY, json.dumps(blank), model.id)
            run = (reader := PostgresReader(database)).run(key)
            writer = PostgresWriter(database, run, "test", RaisingPolicy())
            return GraphSession(writer, reader, PostgresControls(database, run), pytest.fail), database

        yield opened


def graph_of(pool):
    """Each run waits for the other inside its nodes, so their steps overlap."""
    both = threading.Barrier(2, timeout=PATIENCE)

    def work(state):
        who = state["who"]
        both.wait()
        (thread := threading.Thread(target=note.invoke, args=[f"{who} thread"])).start()
        thread.join()
        pool.submit(note.invoke, f"{who} pool").result()
        call_with_no_context()
        both.wait()
        return {"trail": [note.invoke(f"{who} node")]}

    def ask(state):
        both.wait()
        return {"trail": [Chat().invoke(state["who"]).content]}

    inner = StateGraph(State).add_node(ask).add_edge(START, "ask").compile()
    builder = StateGraph(State).add_node(work).add_edge(START, "work")
    builder.add_node("inner", lambda state: {"trail": inner.invoke({**state, "trail": []})["trail"]})
    return builder.add_edge("work", "inner").compile()


def call_with_no_context():
    contextvars.Context().run(note.invoke, "a request that is not recorded")


def in_threads(graph, sessions):
    def record(session, who):
        with session.recording():
            recorded = graph.copy({"checkpointer": session.saver})
            session.finish(recorded.invoke({"who": who}, {"configurable": {"thread_id": "shared"}}), "")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, sessions, NAMES))


def in_tasks(graph, sessions):
    async def record(session, who):
        with session.recording():
            recorded = graph.copy({"checkpointer": session.saver})
            session.finish(await recorded.ainvoke({"who": who}, {"configurable": {"thread_id": "shared"}}), "")

    async def both():
        await asyncio.gather(*map(record, sessions, NAMES))

    asyncio.run(both())


@pytest.mark.parametrize("record", [in_threads, in_tasks])
def test_each_run_has_its_own_checkpoints_and_calls(product, open_session, record):
    sessions = [open_session()[0] for _ in NAMES]
    with ThreadPoolExecutor(1) as pool:
        record(graph_of(pool), sessions)
    for session, who in zip(sessions, NAMES, strict=True):
        run = Run(product, {"id": session.run.id}).wait("finished")
        assert run.output == {"who": who, "trail": [f"{who} node", f"You said: {who}"]}
        assert run.steps() == ["work", "inner/ask", "inner"]
        assert {run.state(row["number"])["who"] for row in run.checkpoints()} == {who}
        calls = product.sql("select node, kind, gist from runs_call where run_id = %s order by id", run.id)
        notes = [("work", "tool", f'note(text="{who} {place}")') for place in ("thread", "pool", "node")]
        assert calls == [*notes, ("ask", "model", "")]


def test_a_read_that_loses_the_database_goes_to_the_failure_policy_and_not_to_the_agent(product, open_session):
    session, database = open_session()
    product.sql("select pg_terminate_backend(%s, 60000)", database.connection.info.backend_pid)
    with pytest.raises(RaisingPolicy.Left, match="outage"):
        session.reader.approvals(session.run.id)
    product.sql("delete from runs_run where id = %s", session.run.id)
