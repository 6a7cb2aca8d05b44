"""Which of the agent's graphs wrote a checkpoint, and whether today's graph can take it."""

from __future__ import annotations

from typing import Any

from langgraph.constants import START
from langgraph.pregel import Pregel

from forkpoint.errors import InvalidError, nearest
from forkpoint.integrations.langgraph import loaded_graphs, state_layout
from forkpoint.store import langgraph_names


class GraphLookup:
    def __init__(self, top: Any) -> None:
        self.top = top
        self._loaded = loaded_graphs.graphs()

    def schemas(self) -> list[Any]:
        builders = [graph.builder for graph in self._loaded if hasattr(graph, "builder")]
        return [schema for builder in builders for schema in builder.schemas]

    def called_by(self, around: Any, node: str, checkpoints: list[dict[str, Any]]) -> Any:
        """None if that cannot be told, as for a graph that the node builds."""
        caller = around.nodes.get(node) if around else None
        if caller and isinstance(caller.bound, Pregel):
            return caller.bound
        others = [graph for graph in self._loaded if graph is not around and graph is not self.top]
        for graphs in (getattr(caller, "subgraphs", []), others):
            fitting = [it for it in graphs if isinstance(it, Pregel) and not any(_misfit(it, c) for c in checkpoints)]
            if fitting and all(_outline(graph) == _outline(fitting[0]) for graph in fitting):
                return fitting[0]
        return None


def check(graph: Any, checkpoint: dict[str, Any], scope: list[str]) -> None:
    if reason := _misfit(graph, checkpoint):
        where = f"In {' › '.join(scope)} it" if scope else "It"
        raise InvalidError(f"The thread does not fit this agent. {where} {reason}")


def nodes_in(checkpoint: dict[str, Any]) -> set[str]:
    """Those that have run, or are about to."""
    ran = {name for name, seen in checkpoint["versions_seen"].items() if seen and not name.startswith("__")}
    return ran | set(triggered(checkpoint)) - {START}


def triggered(checkpoint: dict[str, Any]) -> list[str]:
    """What runs next, as far as can be told without the graph."""
    values = checkpoint["channel_values"]
    sends = [send.node for send in values.get(langgraph_names.SENDS) or checkpoint.get("pending_sends") or ()]
    edges = [name.removeprefix(langgraph_names.TRIGGER) for name in values if name.startswith(langgraph_names.TRIGGER)]
    return [*sends, *([START] if START in values else []), *edges]


def _misfit(graph: Any, checkpoint: dict[str, Any]) -> str | None:
    nodes = [name for name in graph.nodes if name != START]
    for name in sorted(nodes_in(checkpoint) - set(nodes)):
        return f"has the node {name!r}, which the graph does not. {nearest(name, nodes)}"
    keys = state_layout.state_keys(graph.channels)
    for name in state_layout.state_keys(checkpoint["channel_values"]):
        if name not in (*keys, *nodes):  # a node once had a channel of its own
            return f"has {name!r} in its state, which the graph does not. {nearest(name, keys)}"
    return None


def _outline(graph: Any) -> Any:
    return list(graph.nodes), {name: type(channel) for name, channel in graph.channels.items()}
