"""Warns of breakpoints that a run will never reach."""

from __future__ import annotations

from forkpoint.errors import nearest
from runs.models import Run
from runs.queries import agents, timeline

_ENDS = ("__start__", "__end__")


def warnings(run: Run) -> list[str]:
    """A step may build a graph of its own, so a name is also known once the run has met it."""
    if not run.breakpoints:
        return []
    agent = None if run.graphs else agents.known(run.agent)
    graphs = run.graphs or (agent.description.get("graphs") if agent else None) or {}
    known = [name for graph in graphs.values() for name in graph["nodes"] if name not in _ENDS]
    if not known or set(run.breakpoints) <= set(known):
        return []
    met = timeline.checkpoints(run).order_by().values_list("next", flat=True).distinct()
    known = list(dict.fromkeys([*known, *(name for names in met for name in names)]))
    return [
        f"The breakpoint on {name!r} matches no node{'' if run.has_ended else ' so far'}. {nearest(name, known)}"
        for name in run.breakpoints
        if name not in known
    ]
