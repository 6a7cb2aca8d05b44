"""Agents that outlive a step, such as one at a module's top level that a graph's nodes call.

They keep their variables, and with `reset=False` their memory, from one `run` to the next. A new
process therefore restores each from its last checkpoint on the run's timeline.
"""

from __future__ import annotations

import functools
import gc
import weakref
from collections import Counter
from typing import Any

from smolagents import MultiStepAgent

from forkpoint.integrations.langgraph.graph_session import GraphSession
from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.patches import Patches
from forkpoint.integrations.smolagents import snapshots

_made: list[weakref.ref[Any]] = []
_identities: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()


def patch(patches: Patches) -> None:
    plain = MultiStepAgent.__init__

    @functools.wraps(plain)
    def __init__(agent: Any, *args: Any, **kwargs: Any) -> None:
        plain(agent, *args, **kwargs)
        _made.append(weakref.ref(agent))

    patches.replace(MultiStepAgent, "__init__", __init__)


def identity_of(agent: Any) -> str:
    """The same in every process; empty for an agent that a step made."""
    return _identities.get(agent, "")


def restore(session: GraphSession) -> None:
    """Call it before the first step."""
    if len(_made) > 1:
        gc.collect()  # a factory may have been called before, to describe the agent or to check an edit
    agents, counts = {}, Counter[str]()
    for agent in filter(None, (made() for made in reversed(_made))):
        name = agent.name or type(agent).__name__
        counts[name] += 1
        _identities[agent] = identity = f"{name} {counts[name]}"
        agents[identity] = agent
    if not agents or session.timeline.head is None:
        return
    codec = session.codec
    for head in session.reader.agent_heads(session.run.spans(session.timeline.head)):
        if agent := agents.get(head.info.slot.identity):
            values = {name: codec.decode(cell) for name, cell in head.cells.items()}
            snapshots.quieten(agent)
            snapshots.ready(codec, agent).restore(values, values[DRIVER])
