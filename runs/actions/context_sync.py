"""Keeps a fork's `configurable` and context in step, for an agent of a langgraph.json.

Such an agent gets each setting in both places, as on LangGraph's server. A fork that changes a setting in one place
must not inherit the old value through the other.
"""

from __future__ import annotations

from typing import Any

from runs.actions import inputs
from runs.models import Run
from runs.queries import agents

_ABSENT = object()


def in_step(parent: Run, config: dict[str, Any], context: Any, inherits: bool) -> dict[str, Any]:
    """The fork's `config` and `context`, with a change on one side carried to the other."""
    agent = agents.known(parent.agent)
    if not (agent and agent.target.get("project") and isinstance(context, dict)):
        return {"config": config, "context": context}
    old = parent.config.get("configurable", {}), parent.context if isinstance(parent.context, dict) else {}
    new = dict(config.get("configurable", {})), dict(context)
    for key in {*old[0], *old[1]}:
        changed = [side for side in (0, 1) if new[side].get(key, _ABSENT) != old[side].get(key, _ABSENT)]
        are_apart = key in old[0] and key in old[1] and old[0][key] != old[1][key]
        if len(changed) != 1 or are_apart or key not in new[1 - changed[0]]:
            continue
        source, other = new[changed[0]], new[1 - changed[0]]
        if key in source:
            source[key] = other[key] = inputs.merged(other[key], source[key]) if inherits else source[key]
        else:
            del other[key]
    rest = {key: value for key, value in config.items() if key != "configurable"}
    return {"config": {**rest, "configurable": new[0]} if new[0] else rest, "context": new[1]}
