import sqlite3
from typing import TypedDict

from common import effect, record, say
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph

record()


class State(TypedDict):
    text: str


class Bot:
    def __init__(self):
        self.graph = self.build()
        self.name, self.database = "nobody", sqlite3.connect("bot.db")

    def build(self):
        return StateGraph(State).add_node(self.answer).add_edge(START, "answer").compile()

    def answer(self, state):
        return {"text": f"{self.name} heard {state['text']}"}


@entrypoint()
def flow(given):
    return {"text": given["text"].title()}


shared = Bot()

if __name__ == "__main__":
    effect("methods")
    own = Bot()
    own.name = "Robbie"
    for graph in (own.graph, shared.graph, flow):
        say(graph.invoke({"text": "a noise"}))
