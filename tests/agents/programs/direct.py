"""Calls tools' own functions, which it has taken before the graph is built."""

import asyncio
from typing import TypedDict

from common import effect, record, say
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph


class State(TypedDict):
    text: str


def main():
    @tool
    def shout(text: str) -> str:
        """Has an effect."""
        effect("shout")
        return text.upper()

    @tool
    async def double(text: str) -> str:
        """Has an effect."""
        effect("double")
        return text * 2

    first, second = shout.func, double.coroutine
    builder = StateGraph(State).add_node("work", lambda state: {"text": asyncio.run(second(first(state["text"])))})
    say(builder.add_edge(START, "work").compile().invoke({"text": "hi"}))


if __name__ == "__main__":
    record()
    main()
