"""The config and context that LangGraph's server would give to a graph of a langgraph.json."""

from __future__ import annotations

import dataclasses
import uuid
import warnings
from typing import Any

_ASSISTANTS = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")  # the server names a graph's assistant from this


def mirrored(config: dict[str, Any], context: Any) -> tuple[dict[str, Any], Any]:
    """Gives `configurable` and the context each other's keys. Where both have a key, each keeps its own value."""
    if context is not None and not isinstance(context, dict):
        return config, context
    shared = {key: value for key, value in config["configurable"].items() if key != "thread_id"}
    settings = {key: value for key, value in (context or {}).items() if not _is_reserved(key)}
    both = {**shared, **(context or {})}
    return {**config, "configurable": {**settings, **config["configurable"]}}, both or context


def _is_reserved(key: object) -> bool:
    """Whether this key of `configurable` would steer LangGraph itself."""
    return str(key).startswith("__pregel") or key in ("checkpoint_id", "checkpoint_ns", "checkpoint_map", "run_id")


def with_ids(config: dict[str, Any], name: str, run_id: str) -> dict[str, Any]:
    """Adds the server's ids, as for a request with no signed-in user. An id that the config has is kept."""
    given = config["configurable"]
    user = given.get("langgraph_auth_user_id", "")
    ids = {"assistant_id": str(uuid.uuid5(_ASSISTANTS, name)), "graph_id": name, "run_id": run_id}
    ids = {key: given.get(key, value) for key, value in ids.items()}
    auth: dict[str, Any] = {
        "langgraph_auth_user": None,
        "langgraph_auth_user_id": user,
        "langgraph_auth_permissions": [],
    }
    return {
        **config,
        "configurable": {**ids, **auth, "user_id": user, **given},
        "metadata": {**ids, "thread_id": given["thread_id"], **(config.get("metadata") or {})},
    }


def fitted(graph: Any, config: Any, context: Any, given: dict[str, Any]) -> tuple[Any, Any, list[str]]:
    """Drops the keys that the graph's context does not have, with a sentence if any is thereby lost.

    They stay in `configurable` only if they were `given` there.
    """
    names = _context_keys(graph) if context and isinstance(context, dict) else None
    if not names:
        return config, context, []
    lost = [key for key in context if key not in names and key not in given]
    configurable = {key: value for key, value in config["configurable"].items() if key not in lost}
    sentence = (
        f"The graph's context has no {', '.join(map(repr, lost))}, so that was left out, as on LangGraph's server."
    )
    kept = {key: value for key, value in context.items() if key in names}
    return {**config, "configurable": configurable}, kept or None, [sentence] if lost else []


def _context_keys(graph: Any) -> list[str] | None:
    schema = getattr(graph, "context_schema", None)
    if schema is None:
        return None
    if dataclasses.is_dataclass(schema):
        return [field.name for field in dataclasses.fields(schema) if field.init]
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return list(graph.get_context_jsonschema().get("properties", ()))
    except Exception:  # the server, too, leaves the context whole if its type has no JSON schema
        return None
