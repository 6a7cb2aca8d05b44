from __future__ import annotations

import json
from typing import Any

from debugger.showing import start_form
from debugger.showing.start_form import Origin
from forkpoint.errors import ForkpointError
from forkpoint.hosting.loading.target import Target
from forkpoint.values.blobs import digest
from runs.models import Agent
from runs.queries import agents, approvals, runs, saved_inputs
from runs.queries.recorded_programs import Program


def context(name: str | None, saved: str = "") -> dict[str, Any]:
    """The form begins with the saved input of that name, or else with the agent's last run."""
    offered = agents.listed()
    agent = next((agent for agent in offered if agent.name == name), offered[0] if offered else None)
    if agent is None:
        return {"agents": []}
    if agent.is_recorded:
        latest = runs.latest_recorded(agent.name)
        about = {
            "latest": latest,
            "program": Program.of(latest and latest.recorded),
            "graphs": latest and latest.graphs,
        }
        return {"agents": offered, "agent": agent, "target": Target(**agent.target), **about}
    origin, note = _origin(agent, saved)
    return {
        **start_form.context(agent, origin),
        "agents": offered,
        "agent": agent,
        "target": Target(**agent.target),
        "fields_key": digest(
            json.dumps([agent.description.get(part) for part in ("input", "context", "suggested")]).encode()
        ),
        "saved_inputs": saved_inputs.listed(agent.name),
        "loaded": saved,
        "about_loaded": note,
        "warnings": approvals.unmatched_anywhere(),
    }


def _origin(agent: Agent, name: str) -> tuple[Origin | None, str]:
    note = ""
    try:
        if name and (saved := saved_inputs.named(agent.name, name)):
            misfit = start_form.misfit(agent, saved)
            return Origin.of_saved(saved), misfit and f"{misfit} All of it is in the form: mend it, then press Replace."
    except ForkpointError as error:
        note = str(error)
    last = runs.last_started(agent.name)
    return Origin.of_run(last) if last else None, note
