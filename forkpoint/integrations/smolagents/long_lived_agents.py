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

from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.smolagents import snapshots
from forkpoint.recording.session import Session
from forkpoint.store import checkpoints

_made: list[weakref.ref[Any]] = []
_identities: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()

_LAST_CHECKPOINTS = """
select distinct on (identity) identity, number, checkpoint -> 'channel_values' as cells
from unnest(%s::text[], %s::int[], %s::int[]) as span(thread, first, last)
join checkpoints on thread_id = span.thread,
lateral (select metadata -> %s as mark) as marks,
lateral (select mark -> 'slot' ->> 'identity' as identity, (mark ->> 'number')::int as number) as parts
where identity <> '' and number between span.first and span.last
order by identity, number desc
"""


def install() -> None:
    plain = MultiStepAgent.__init__

    @functools.wraps(plain)
    def __init__(agent: Any, *args: Any, **kwargs: Any) -> None:
        plain(agent, *args, **kwargs)
        _made.append(weakref.ref(agent))

    MultiStepAgent.__init__ = __init__


def identity_of(agent: Any) -> str:
    """The same in every process; empty for an agent that a step made."""
    return _identities.get(agent, "")


def restore(session: Session) -> None:
    """Call it before the first step."""
    if len(_made) > 1:
        gc.collect()  # a factory may have been called before, to describe the agent or to check an edit
    agents, counts = {}, Counter[str]()
    for agent in filter(None, (made() for made in reversed(_made))):
        name = agent.name or type(agent).__name__
        counts[name] += 1
        _identities[agent] = identity = f"{name} {counts[name]}"
        agents[identity] = agent
    if not agents or session.saver.head is None:
        return
    run, database = session.run, session.database
    spans = [*run.inherits, [run.id, run.forked_at or 0, session.saver.head]]
    rows = database.rows(_LAST_CHECKPOINTS, *map(list, zip(*spans, strict=True)), checkpoints.KEY)
    for row in sorted(rows, key=lambda row: row["number"]):
        if agent := agents.get(row["identity"]):
            values = {name: database.decode(cell) for name, cell in row["cells"].items()}
            snapshots.quieten(agent)
            snapshots.ready(database, agent).restore(values, values[DRIVER])
