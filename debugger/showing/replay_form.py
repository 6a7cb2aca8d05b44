"""The part of the fork panel that says what may happen again, and the choices from a filled one."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from debugger.showing import fork_effects
from forkpoint.errors import InvalidError
from forkpoint.replay import replay_options
from forkpoint.store import effect_notes
from forkpoint.store.calls import CallKind
from forkpoint.store.run_options import ReplayOptions
from runs.actions.inputs import parse_json
from runs.models import Agent, Call, Checkpoint, Run
from runs.queries import agents, timeline

MOST_CALLS_SHOWN = 4
MOST_TOOLS_SHOWN = 40


@dataclass(frozen=True)
class ToolChoice:
    name: str
    calls: list[Call]
    more: int
    choice: str
    stub: str


def read(posted: QueryDict) -> dict[str, Any]:
    by_tool = {
        name: {"stub": stub_in(posted.get(f"stub:{name}", ""))} if choice == "stub" else choice
        for name, choice in _named(posted, "tool:").items()
        if choice
    }
    modes = posted.get("models", "live"), posted.get("tools", "guarded")
    return replay_options.checked(*modes, by_tool, "allow-network" in posted)


def always(posted: QueryDict) -> list[str]:
    """The tools to allow for good when the fork starts."""
    return list(_named(posted, "always:"))


def holds(posted: QueryDict) -> dict[str, Any]:
    return {"nodes": list(_named(posted, "hold:")), "code": "hold-code" in posted}


def context(run: Run, row: Checkpoint, preview: dict[str, Any], posted: QueryDict) -> dict[str, Any]:
    calls = timeline.effects_after(run, row).exclude(pk__in=preview["journal"])
    for pattern in preview["settled"]:
        calls = calls.exclude(task__regex=pattern)
    counts = timeline.count_by_name(calls)[:MOST_TOOLS_SHOWN]
    graph_nodes = timeline.nodes_after(run, row.number)
    steps = ("plan", "think", "act", "finish")
    around = [name for name in preview["enclosing"] if name not in steps or name in graph_nodes]
    following = [name for name in preview["next"] if row.kind == "langgraph" and name != "__start__"]
    writes = timeline.node_writes(run)
    nodes = list(dict.fromkeys([*around, *following, *graph_nodes]))
    writes = {name: it for name, it in writes.items() if name in nodes or timeline.runs_code_after(run, row)}
    permissions = [effect_notes.permission_for(target) for targets in writes.values() for target in targets]
    names = [*(name for name, _ in counts if CallKind.HTTP.may_write(name)), *permissions]
    held, replay = {*run.approve.get("nodes", ()), *run.required}, read(posted)
    agent = agents.forkable(run.agent)
    allowed = [it.tool for it in agent.allowed_tools]
    options, runs_code = ReplayOptions.of(replay), timeline.runs_code_after(run, row)
    must_hold_code = bool(run.approve.get("code")) or "code" in run.required
    holds_code = must_hold_code or "hold-code" in posted
    # In a strict replay, a held node's recorded writes stand in, and nobody is asked.
    asked_nodes = [] if options.is_strict else [name for name in nodes if name in held or f"hold:{name}" in posted]
    required_tools = [name for name in run.required if name in (*names, *_tools_of(agent))]
    reusable = calls.filter(status="finished", is_whole=True).exclude(ran_graph=True)
    return {
        "outside": fork_effects.describe(
            options,
            timeline.count_by_name(reusable),
            allowed=[*allowed, *always(posted)],
            held=[
                *asked_nodes,
                *required_tools,
                *run.approve.get("tools", ()),
                *["generated code"] * (runs_code and holds_code),
            ],
            runs_code=runs_code and not holds_code,
        ),
        "replay": replay,
        "has_imported": row.is_imported or bool(run.imported),
        "is_strict": options.is_strict,
        "tools": [
            ToolChoice(
                name,
                list(calls.filter(name=name)[:MOST_CALLS_SHOWN]),
                max(0, count - MOST_CALLS_SHOWN),
                posted.get(f"tool:{name}", ""),
                posted.get(f"stub:{name}", ""),
            )
            for name, count in counts
        ],
        "allowable": _allowable(agent, allowed, names, posted) if replay["tools"] == "guarded" else [],
        "nodes": [(name, f"hold:{name}" in posted, name in held) for name in nodes],
        "writes": writes,
        "sees_world": run.sees_world and row.run.sees_world and not (row.is_imported or run.imported),
        "runs_code": runs_code,
        "holds_code": holds_code,
        "must_hold_code": must_hold_code,
    }


def _allowable(agent: Agent, allowed: list[str], called: list[str], posted: QueryDict) -> list[tuple[str, bool, bool]]:
    """Each tool of the agent, whether it is ticked, and whether it is allowed already."""
    names = [it for it in dict.fromkeys([*called, *allowed, *_tools_of(agent)]) if it != "final_answer"]
    return [(name, f"always:{name}" in posted, name in allowed) for name in names]


def _tools_of(agent: Agent) -> list[str]:
    return list(agent.description.get("holdable", {}).get("tools", ()))


def _named(posted: QueryDict, prefix: str) -> dict[str, str]:
    return {key.removeprefix(prefix): str(posted[key]) for key in posted if key.startswith(prefix)}


def stub_in(text: str) -> Any:
    """JSON if it is that, and else the text."""
    with contextlib.suppress(InvalidError):
        return parse_json(text, "The stub")
    return text
