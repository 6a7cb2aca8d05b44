"""Everything is inside `main()`."""

import threading
from typing import TypedDict

from common import effect, record, say
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph


def main(user):
    effect("inline")

    class State(TypedDict):
        text: str

    lock, marks = threading.Lock(), ["!"]

    def greet(state):
        with lock:
            return {"text": f"{state['text']} dear {user}"}

    inner = StateGraph(State).add_node("shout", lambda state: {"text": state["text"].upper()}).add_edge(START, "shout")
    builder = StateGraph(State).add_sequence([greet, ("inner", inner.compile())])
    builder.add_node("end", lambda state: {"text": state["text"] + marks[0]})
    graph = builder.add_edge(START, "greet").add_edge("inner", "end").compile()
    say(graph.invoke({"text": "hello"}))
    marks[0] = "?"
    say(graph.invoke({"text": "bye"}))


def functional(user):
    @task
    def twice(text):
        return text * 2

    @entrypoint()
    def flow(given):
        return {"text": f"{twice(given['text']).result()} {user}"}

    say(flow.invoke({"text": "ab"}))


if __name__ == "__main__":
    record()
    main("ann")
    functional("bob")
