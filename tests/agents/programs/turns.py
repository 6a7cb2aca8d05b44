"""One thread, on which a question is left unanswered and a turn fails. Its classes are inside a function."""

import enum

from common import record, say
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

record()


def main():
    class Mood(enum.Enum):
        CALM = 1

    class State(MessagesState):
        mood: Mood

    def hear(state):
        return {"mood": interrupt("Sure?") if state["messages"][-1].text == "ask" else Mood.CALM}

    def reply(state):
        with open("last.txt", "w") as file:
            file.write(text := state["messages"][-1].text)
        if text == "fail":
            raise ValueError(text)
        return {"messages": [("ai", f"{len(state['messages'])} messages, calm: {state['mood'] is Mood.CALM}")]}

    graph = StateGraph(State).add_sequence([hear, reply]).add_edge(START, "hear").compile(InMemorySaver())
    for text in ("ask", "fail", "one", "two"):
        try:
            output = graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "1", "said": text}})
        except ValueError:
            continue
    say(output)


main()
