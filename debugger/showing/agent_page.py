from __future__ import annotations

import json
from typing import Any

from debugger.showing import forms, hold_form
from forkpoint import settings
from forkpoint.hosting import sandbox_setting
from forkpoint.hosting.loading.target import Target
from forkpoint.masking.sealed_text import hide_settings, shown
from forkpoint.values.blobs import digest
from runs.queries import agents, approvals, runs, values
from runs.queries.recorded_programs import Program


def streams_by_default() -> bool:
    return settings.is_on("FORKPOINT_STREAM_TOKENS")


def context(name: str | None) -> dict[str, Any]:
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
    last, suggested = runs.last_started(agent.name), agent.description.get("suggested", {})
    return {
        "agents": offered,
        "agent": agent,
        "target": Target(**agent.target),
        "fields_key": digest(
            json.dumps([agent.description.get(part) for part in ("input", "context", "suggested")]).encode()
        ),
        "input": forms.input_form(agent, shown(values.json_of(last.input)) if last else suggested.get("input")),
        "context": forms.form(
            "context",
            agent.description.get("context"),
            hide_settings(last.context) if last else suggested.get("context"),
        ),
        "config": forms.as_text(hide_settings(last.config)) if last and last.config else "",
        "holds": hold_form.context(agent, last.approve if last else {}),
        "must_sandbox": sandbox_setting.is_required(),
        "was_sandboxed": bool(last and last.is_sandboxed),
        "streams_tokens": last.stream_tokens if last and last.stream_tokens is not None else streams_by_default(),
        "warnings": approvals.unmatched_anywhere(),
        "has_settings": bool(last and (last.config or last.context)) or "context" in suggested,
    }
