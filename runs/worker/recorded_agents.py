"""The agents that programs have recorded. A worker offers each one, and loads its code only for a fork."""

from __future__ import annotations

import os
from dataclasses import replace

from forkpoint.hosting.loading.target import Target
from runs import notify
from runs.models import Agent
from runs.worker.transactions import retried_transaction


@retried_transaction
def offer(worker: int, served: list[Target], python: str) -> list[Target]:
    """Each as this worker is to load it."""
    recorded = Agent.objects.filter(target__contains='"is_recorded": true').exclude(name__in=[it.name for it in served])
    rows = list(recorded.values_list("name", "target", "offered_by"))
    if new := [name for name, _, workers in rows if worker not in workers]:
        for agent in Agent.objects.select_for_update().filter(name__in=new).order_by("name"):
            agent.offered_by, agent.is_loading, agent.error = [*agent.offered_by, worker], False, None
            agent.save(update_fields=["offered_by", "is_loading", "error"])
        notify.agents_changed()
    return [here(Target(**stored), served, python) for _, stored, _ in rows]


def here(target: Target, served: list[Target], python: str) -> Target:
    """A target that someone gave for the same place comes first. Another machine's agent is sought in this folder."""
    for given in served:
        if target.attribute and (given.source, given.attribute) == (target.source, target.attribute):
            return replace(given, name=target.name)
    return target if target.root else replace(target, root=os.getcwd(), python=python)
