from common import effect, record, say
from langgraph.checkpoint.memory import InMemorySaver
from support import build_graph


def main():
    record()
    effect("chat")
    graph = build_graph(InMemorySaver())
    for user in ("ann", "bob"):
        say(graph.invoke({"messages": [("user", "hi")]}, {"configurable": {"thread_id": "1", "user_id": user}}))


if __name__ == "__main__":
    main()
