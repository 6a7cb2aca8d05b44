"""What a graph or an agent consists of, read without running any of it."""

from __future__ import annotations

from typing import Any

_KEPT_APART = ("callbacks", "run_id")


def is_kind(kind: type, package: str, name: str) -> bool:
    """By name, so that no library is imported."""
    for it in kind.__mro__:  # noqa: SIM110  # it is asked of every part of a recipe, and a generator is slower
        if it.__name__ == name and str(it.__module__).startswith(package):
            return True
    return False


def is_graph(value: Any) -> bool:
    return is_kind(type(value), "langgraph.pregel", "Pregel")


def is_smolagent(value: Any) -> bool:
    return is_kind(type(value), "smolagents.", "MultiStepAgent")


def is_agent(kind: type) -> bool:
    return is_kind(kind, "langgraph.pregel", "Pregel") or is_kind(kind, "smolagents.", "MultiStepAgent")


def anchor_of(subject: Any) -> Any:
    """What a graph shares with its copies, such as those of `with_config`."""
    return next(iter(subject.nodes.values()), subject) if is_graph(subject) else subject


def config_of(subject: Any) -> dict[str, Any]:
    config = (subject.config or {}) if is_graph(subject) else {}
    return {key: it for key, it in config.items() if key not in _KEPT_APART and it not in (None, {}, [])}


def size_of(subject: Any) -> list[int]:
    """Of a graph's builder."""
    builder = vars(getattr(subject, "builder", subject)) if is_graph(subject) else {}
    return [len(builder.get(name, ())) for name in ("nodes", "edges", "branches", "waiting_edges")]


def parts_of(subject: Any) -> list[str]:
    """Its nodes and tools."""
    if not is_graph(subject):
        return [f"the tool {name}" for name in (*subject.tools, *subject.managed_agents)]
    tools = [
        vars(it.bound).get("_tools_by_name") or vars(it.bound).get("tools_by_name") for it in subject.nodes.values()
    ]
    nodes = [f"the node {name}" for name in subject.nodes if not name.startswith("__")]
    return [*nodes, *(f"the tool {name}" for named in tools for name in named or ())]


def store_index_of(store: Any) -> dict[str, Any]:
    """What makes a Store's search semantic."""
    index = getattr(store, "index_config", None) or {}
    return {name: index[name] for name in ("dims", "embed", "fields") if name in index}
