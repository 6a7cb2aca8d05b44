"""Threads that LangGraph's own savers write, to be imported."""

import asyncio
import json

import production

from tests.support.product import Run

CHAT = {"messages": [{"role": "user", "content": "hi"}]}
CHATS = ("tool_node", "agent_with_middleware", "subgraph_in_a_tool", "asking_in_a_tool")


class Stock:
    """One thread of a stock saver."""

    def __init__(self, product, importer, source, saver, shape, name):
        self.product, self.importer, self.source, self.saver, self.shape = product, importer, source, saver, shape
        graph = production.make({"configurable": {"shape": shape}})
        self.graph = (graph.compile() if hasattr(graph, "compile") else graph).copy({"checkpointer": saver})
        self.name, self.config = name, {"configurable": {"thread_id": name}}

    def invoke(self, given=None, config=None):
        # Unless it waits for each write, a stock saver may store a channel as a later step left it.
        options = {} if self.shape == "unrecorded_subgraph" else {"durability": "sync"}
        if self.shape in ("asynchronous", "gathered"):
            return asyncio.run(self.graph.ainvoke(given, config or self.config, **options))
        return self.graph.invoke(given, config or self.config, **options)

    def start(self):
        return self.invoke(CHAT if self.shape in CHATS else {"trail": ["start"]})

    def history(self):
        return list(self.graph.get_state_history(self.config))[::-1]

    def imported(self, shape=None, agent="production"):
        """The runs, or the refusal."""
        order = [self.source, self.name, agent, {"shape": shape or self.shape}]
        print(json.dumps(order), file=self.importer.stdin, flush=True)
        answer = json.loads(self.importer.stdout.readline())
        return answer if isinstance(answer, str) else [Run(self.product, {"id": key}).read() for key in answer]


def in_threads(kind):
    """The saver, with the async methods that it lacks."""

    def method(name):
        return lambda self, *args, **kwargs: asyncio.to_thread(getattr(self, name), *args, **kwargs)

    return type(kind.__name__, (kind,), {f"a{name}": method(name) for name in ("get_tuple", "put", "put_writes")})
