"""A graph's nodes and edges, read from its builder. LangGraph's own drawing runs the graph's loop, which is slow."""

from __future__ import annotations

from typing import Any

from langgraph.constants import END, START

from forkpoint.values import shapes


def of(graph: Any) -> dict[str, Any]:
    if (builder := getattr(graph, "builder", None)) is None:
        return {"nodes": list(graph.nodes), "edges": []}
    joins = [(source, target) for sources, target in builder.waiting_edges for source in sources]
    edges = dict.fromkeys((*builder.edges, *joins), (False, ""))
    for source, branches in builder.branches.items():
        for branch in branches.values():
            edges |= {(source, target): (True, label) for label, target in (branch.ends or {}).items()}
    for source, node in builder.nodes.items():
        ends = node.ends if isinstance(node.ends, dict) else dict.fromkeys(node.ends or (), "")
        edges |= {(source, target): (True, label) for target, label in ends.items()}
    leading_on = {*builder.branches, *(source for source, _ in edges)}
    reached = {target for _, target in edges} - {END}
    edges |= {(name, END): (False, "") for name in reached - leading_on}
    return {
        "nodes": [START, *builder.nodes, END],
        "edges": [
            [source, target, is_conditional, str(label) if shapes.is_scalar(label) and label != target else ""]
            for (source, target), (is_conditional, label) in sorted(edges.items())
        ],
    }
