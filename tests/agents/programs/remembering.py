"""Its checkpointer and its Store are in a real database, and a node uses the Store by its global name."""

import os
from typing import TypedDict

import psycopg
from common import effect, record, say
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, StateGraph
from langgraph.store.postgres import PostgresStore
from langgraph.types import Command, interrupt

record()
store, saver = (
    kind(psycopg.connect(os.environ["PROGRAM_DATABASE"], autocommit=True, row_factory=psycopg.rows.dict_row))
    for kind in (PostgresStore, PostgresSaver)
)
store.setup()
saver.setup()


class State(TypedDict):
    key: str
    text: str


def recall(state):
    return {"text": f"{state.get('text', '')}{store.get(('people',), state['key']).value['name']} "}


def note(state, store):
    store.put(("notes",), "last", {"text": (text := state["text"] + interrupt("And?"))})
    return {"text": text}


graph = StateGraph(State).add_sequence([recall, note]).add_edge(START, "recall").compile(saver, store=store)

if __name__ == "__main__":
    effect("remembering")
    config = {"configurable": {"thread_id": "1"}}
    graph.update_state(config, {"text": "Earlier: "}, "note")
    for key in ("ann", "bob"):
        store.put(("people",), key, {"name": key.title()})
        graph.invoke({"key": key}, config)
        say(graph.invoke(Command(resume="agrees. "), config))
