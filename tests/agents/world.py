"""Graphs whose nodes do things to the world themselves. `script` runs the code in its input, a node for each piece."""

import contextlib
import importlib
import json
import operator
import urllib.request
from typing import Annotated, Any, TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class State(TypedDict, total=False):
    code: list[str]
    value: Any
    seen: Annotated[list, operator.add]


def script(settings):
    """A piece of code can use `url`, `value`, `send`, `file_ticket` and `interrupt`. What it sets `out` to is seen."""
    importlib.import_module(settings.get("imports", "json"))

    def send(method, path, body=None, **headers):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(settings["url"] + path, data, headers, method=method)
        with urllib.request.urlopen(request) as answer:
            return json.load(answer)

    @tool
    def file_ticket(text: str, asks: bool = False) -> Any:
        """Files a ticket."""
        return [send("POST", "/tickets", {"text": text})["id"], *([interrupt("Filed?")] if asks else [])]

    def node(at):
        def run(state):
            names = {
                **settings,
                "value": state.get("value"),
                "send": send,
                "file_ticket": file_ticket,
                "interrupt": interrupt,
            }
            exec(compile(state["code"][at], __file__, "exec"), names)
            return {"seen": [names.get("out")]}

        return run

    graph = StateGraph(State).add_sequence([(f"step{at}", node(at)) for at in range(settings["steps"])])
    return graph.add_edge(START, "step0").compile()


def _remembering(remember, store):
    return StateGraph(State).add_node("remember", remember).add_edge(START, "remember").compile(store=store)


@contextlib.contextmanager
def with_store(settings):
    from langgraph.store.postgres import PostgresStore

    def remember(state, store):
        store.put(("notes",), "last", {"said": state["value"]})

    with PostgresStore.from_conn_string(settings["database"]) as store:
        store.setup()
        yield _remembering(remember, store)


@contextlib.asynccontextmanager
async def with_async_store(settings):
    from langgraph.store.postgres import AsyncPostgresStore

    async def remember(state, store):
        await store.aput(("notes",), "last", {"said": state["value"]})

    async with AsyncPostgresStore.from_conn_string(settings["database"]) as store:
        await store.setup()
        yield _remembering(remember, store)
