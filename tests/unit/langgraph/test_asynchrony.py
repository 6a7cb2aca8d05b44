"""Forkpoint chooses `ainvoke` for just those graphs that LangGraph cannot `invoke`."""

import asyncio

import pytest
from django.utils.functional import SimpleLazyObject, empty
from fakes import Chat
from graph_shapes import Trail, chain, stamp, step
from langchain.agents import create_agent, middleware
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, StateGraph

from forkpoint.integrations.langgraph.async_detection import needs_async


async def later(state, runtime=None):
    return {}


async def passing(request, handler):
    return await handler(request)


async def route(state):
    return END


@tool
async def fetch(text: str) -> str:
    """Waits."""
    return text


@task
async def slow_task():
    return 1


@task
def outer_task():
    return slow_task().result()


@task
def quick_task():
    return 1


def agent(*hooks, tools=(stamp,)):
    return create_agent(Chat(calls=[(tools[0].name, {"text": "x"})]), list(tools), middleware=list(hooks))


def sync_only():
    return middleware.wrap_model_call(lambda request, handler: handler(request), name="SyncOnly")


def with_its_own_loop():
    inner = chain(("a", later))
    return chain(("outer", lambda state: asyncio.run(inner.ainvoke(state))))


async def entry(given):
    return await slow_task()


ASYNC = {
    "node": lambda: chain("a", ("b", later)),
    "subgraph": lambda: chain(("outer", chain(("inner", chain(("a", later)))))),
    "configured subgraph": lambda: chain(("outer", chain(("a", later)).with_retry(stop_after_attempt=1))),
    "sequence": lambda: chain(("a", RunnableLambda(lambda state: state) | RunnableLambda(later))),
    "router": lambda: StateGraph(Trail).add_node(*step("a")).add_conditional_edges(START, route).compile(),
    "entrypoint": lambda: entrypoint()(entry),
    "task": lambda: entrypoint()(lambda given: slow_task().result()),
    "task of a task": lambda: entrypoint()(lambda given: outer_task().result()),
    "tool": lambda: agent(tools=[fetch, stamp]),
    "awrap_model_call": lambda: agent(middleware.wrap_model_call(passing), middleware.ModelRetryMiddleware()),
    "awrap_tool_call": lambda: agent(middleware.wrap_tool_call(passing)),
    "abefore_model": lambda: agent(middleware.before_model(later)),
    "aafter_agent": lambda: agent(middleware.after_agent(later)),
}
SYNC = {
    "node": lambda: chain("a", ("inner", chain("b"))),
    "task": lambda: entrypoint()(lambda given: quick_task().result()),
    "node with its own event loop": with_its_own_loop,
    "stock middleware": lambda: agent(middleware.ModelRetryMiddleware(), middleware.TodoListMiddleware()),
    "sync-only middleware": lambda: agent(sync_only()),
    "sync-only middleware and an unused async tool": lambda: agent(sync_only(), tools=[stamp, fetch]),
}
GIVEN = {"trail": [], "messages": ["Go."]}


@pytest.mark.parametrize("build", ASYNC.values(), ids=ASYNC)
def test_a_graph_that_works_only_under_ainvoke_gets_that(build):
    with pytest.raises((TypeError, NotImplementedError, RuntimeError)):
        build().invoke(GIVEN)
    asyncio.run(build().ainvoke(GIVEN))
    assert needs_async(build())


@pytest.mark.parametrize("build", SYNC.values(), ids=SYNC)
def test_a_graph_that_works_under_invoke_stays_there(build):
    build().invoke(GIVEN)
    assert not needs_async(build())


def test_deciding_wakes_no_lazy_object():
    woken = []
    client = SimpleLazyObject(lambda: woken.append("client"))
    graph = chain(("a", lambda state: {"trail": [client]}))
    woken.clear()  # LangGraph itself looks at it
    client._wrapped = empty
    assert not needs_async(graph) and woken == []


def test_a_deep_agent_needs_ainvoke_only_for_an_async_tool():
    from deepagents import create_deep_agent

    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help."}
    found = [needs_async(create_deep_agent(Chat(), subagents=[{**helper, "tools": [it]}])) for it in (stamp, fetch)]
    assert found == [False, True]
