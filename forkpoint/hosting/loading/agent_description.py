"""What the pages need to know about an agent, since they never import it."""

from __future__ import annotations

import functools
import operator
import warnings
from collections.abc import Callable, Container
from typing import Any

from langgraph.constants import START
from pydantic import TypeAdapter

from forkpoint.edits import type_hints
from forkpoint.hosting import sandbox_setting
from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.hosting.loading.scripts import ScriptCall, suggested
from forkpoint.integrations import agent_tools, process_warnings, versions
from forkpoint.integrations.loaded_agent import LoadedAgent
from forkpoint.values import shapes

_TASK = {
    "type": "object",
    "properties": {"task": {"type": "string"}, "additional_args": {"type": "object"}},
    "required": ["task"],
}


def describe(loaded: LoadedAgent, found: FoundTarget) -> dict[str, Any]:
    module, ignored = found.module, found.target.ignored
    unused = [f"Forkpoint ignores these keys of langgraph.json: {', '.join(ignored)}."] if ignored else []
    label = str(getattr(module, "__forkpoint_label__", ""))
    return {
        "kind": loaded.kind,
        "label": label,
        "description": {
            **_description(loaded, found.call, getattr(module, "__forkpoint_input__", None)),
            "files": [str(it) for it in getattr(module, "__forkpoint_files__", ())],
            "holdable": holdable(loaded),
            "warnings": [*versions.untested(), *unused, *loaded.warnings, *process_warnings.so_far()],
            "sandbox_problems": {kind: sandbox_setting.problem(kind) for kind in sandbox_setting.PACKAGES},
        },
    }


def _description(loaded: LoadedAgent, call: ScriptCall | None, example: Any) -> dict[str, Any]:
    subject = loaded.subject
    given = {"input": example if call is None or call.input is None else call.input, "context": call and call.context}
    script = {name: suggested(value) for name, value in given.items() if value is not None}
    if loaded.kind == "smolagents":
        return {"input": _TASK, "context": None, "graphs": graphs_of(loaded), "suggested": script}
    builder = getattr(subject, "builder", None)
    schema = _attempt(subject.get_input_jsonschema) or _by_field(getattr(builder, "input_schema", None))
    return {
        "input": schema and _without(schema, getattr(builder, "managed", {})),
        "context": _attempt(subject.get_context_jsonschema) or _by_field(subject.context_schema),
        "graphs": graphs_of(loaded),
        "suggested": script,
        "keys": _input_keys(builder),
    }


def graphs_of(loaded: LoadedAgent) -> dict[str, Any]:
    """The nodes and edges of the agent and of its subgraphs, by scope."""
    if loaded.kind == "smolagents":
        from forkpoint.integrations.smolagents import driver_state  # smolagents may not be installed

        return {"": driver_state.drawing_of(loaded.subject)}
    return {name: _drawing(graph) for name, graph in [("", loaded.subject), *_subgraphs(loaded)]}


def holdable(loaded: LoadedAgent) -> dict[str, list[str]]:
    """The names that `approve` can match, as far as they exist before the first step."""
    graphs = [loaded.subject, *(graph for _, graph in _subgraphs(loaded))] if loaded.kind == "langgraph" else []
    nodes = [name for graph in graphs for name in getattr(graph, "nodes", ()) if name != START]
    return {"tools": agent_tools.names(), "nodes": list(dict.fromkeys(nodes))}


def _subgraphs(loaded: LoadedAgent) -> list[tuple[str, Any]]:
    return _attempt(lambda: list(loaded.subject.get_subgraphs(recurse=True))) or []


def _attempt(work: Callable[[], Any]) -> Any:
    """A state can hold types that have no JSON schema, and a graph can be too dynamic to draw."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return work()
    except Exception:
        return None


def _without(schema: dict[str, Any], managed: Container[str]) -> dict[str, Any]:
    """LangGraph works out these fields itself, such as `remaining_steps`."""
    kept: dict[str, Any] = {}
    if "properties" in schema:
        kept["properties"] = {name: it for name, it in schema["properties"].items() if name not in managed}
    if "required" in schema:
        kept["required"] = [name for name in schema["required"] if name not in managed]
    return {**schema, **kept}


def _by_field(schema: Any) -> dict[str, Any] | None:
    """Pydantic refuses a whole schema for one odd field, and any `typing.TypedDict` before Python 3.12."""
    if not isinstance(schema, type):
        return None
    fields = {
        name: _attempt(functools.partial(_schema_of, hint)) or {} for name, hint in type_hints.fields(schema).items()
    }
    known = {name: kind for field in fields.values() for name, kind in field.pop("$defs", {}).items()}
    return {"type": "object", "properties": fields, "$defs": known}


def _schema_of(hint: Any) -> dict[str, Any]:
    return TypeAdapter(functools.reduce(operator.or_, type_hints.options(hint))).json_schema()


def _input_keys(builder: Any) -> list[str] | None:
    keys = list(builder.schemas[builder.input_schema]) if builder else None
    return None if keys == ["__root__"] else keys


def _drawing(graph: Any) -> dict[str, Any]:
    drawn = _attempt(graph.get_graph)
    if drawn is None:
        return {"nodes": list(graph.nodes), "edges": []}
    labelled = [(edge, edge.data if shapes.is_scalar(edge.data) else None) for edge in drawn.edges]
    edges = [
        [edge.source, edge.target, edge.conditional, "" if label is None else str(label)] for edge, label in labelled
    ]
    return {"nodes": list(drawn.nodes), "edges": edges}
