"""The JSON for each thing that the API returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet

from debugger.api.bodies import Page
from forkpoint.masking.sealed_text import hide_settings, shown
from runs.costs import spending
from runs.models import Agent, AllowedTool, Approval, Call, Checkpoint, Decision, Run
from runs.queries import agents, approvals, breakpoints, overrides, stores, values
from runs.queries.recorded_programs import Program

Item = dict[str, Any]


def listed(rows: QuerySet[Any] | list[Any], page: Page, item: Callable[[Any], Item]) -> Item:
    count = len(rows) if isinstance(rows, list) else rows.count()
    return {"items": [item(row) for row in rows[page.offset : page.offset + page.limit]], "count": count}


def agent(row: Agent) -> Item:
    return {"name": row.name, "kind": row.kind, "error": row.problem, "is_loading": row.is_loading}


def run(row: Run) -> Item:
    return {
        "id": str(row.id),
        "agent": row.agent,
        "status": row.status,
        "output": values.json_of(row.output),
        "error": row.error,
        "status_detail": agents.lack_of_worker(row) or row.note or None,
        "parent": {"run": str(row.parent_id), "checkpoint": row.forked_at} if row.parent_id else None,
        "usage": {**usage(spending.of_run(row)), "input_tokens": row.input_tokens, "output_tokens": row.output_tokens},
        "imported": row.imported and {name: row.imported[name] for name in ("source", "thread")},
        "recorded": None if row.recorded is None else vars(Program.of(row.recorded)),
        "loaded_at": row.loaded_at and row.loaded_at.isoformat(),
        "trusted": row.is_trusted,
        "config": hide_settings(row.config),
        "context": hide_settings(row.context),
        "breakpoints": row.breakpoints,
        "break_when": row.break_when or None,
        "name": row.name or None,
        "approve": row.approve,
        "sandbox": row.is_sandboxed,
        "sandbox_from": row.sandbox_from,
        "stream_tokens": row.stream_tokens,
        "executor": row.executor or None,
        "replay": {key: shown(row.replay[key]) for key in ("models", "tools", "by_tool", "allow_network")}
        if row.replay
        else None,
        "overrides": shown(row.overrides),
        "code": "recorded" if row.recorded_code else "today",
        "departure": row.departure,
        "warnings": [*approvals.warnings(row), *breakpoints.warnings(row), *overrides.warnings(row), *row.warnings],
    }


def usage(spent: spending.Spending) -> Item:
    return {name: getattr(spent, name) for name in ("input_tokens", "output_tokens", "cost", "unpriced_calls")}


def checkpoint(row: Checkpoint, of: Run) -> Item:
    return {
        "number": row.number,
        "scope": row.scope,
        "ran": row.ran,
        "next": row.next,
        "inherited": row.run_id != of.id,
    }


def whole_checkpoint(row: Checkpoint, of: Run) -> Item:
    return {**checkpoint(row, of), "state": values.json_of(row.state), "lost": lost(row.lost)}


def lost(pairs: list[list[str]]) -> list[Item]:
    return [{"path": path, "type": name} for path, name in pairs]


def preview(answer: Item) -> Item:
    plain = {key: answer[key] for key in ("next", "rerouted", "kept", "enclosing", "missing_secrets")}
    warnings = [*answer["notes"], *(it["text"] for it in (*answer["stale"], *answer["broken"]))]
    return {**plain, "lost": lost(answer["lost"]), "warnings": warnings}


def stored(row: stores.Item) -> Item:
    return {"namespace": row.namespace, "key": row.key, "value": row.value.json()}


def call(row: Call) -> Item:
    plain = (
        "id",
        "kind",
        "name",
        "checkpoint",
        "within",
        "source",
        "status",
        "input_tokens",
        "output_tokens",
        "cache_read_tokens",
    )
    return {
        **{name: getattr(row, name) for name in plain},
        "cost": spending.of_call(row),
        "overrides": overrides.words_for(row),
    }


def whole_call(row: Call) -> Item:
    return {
        **call(row),
        "request": values.json_of(row.request),
        "result": shown(values.json_of(row.result)),
        "error": row.error or None,
    }


def approval(row: Approval) -> Item:
    return {
        "id": str(row.id),
        "run": str(row.run_id),
        "origin": row.run.origin,
        "kind": row.kind,
        "tool": row.tool,
        "value": values.json_of(row.value),
        "status": row.status,
        "checkpoint": row.checkpoint,
        "allows": row.allows,
        "description": row.description,
        "nearest": whole_call(nearest) if (nearest := approvals.nearest_call(row)) else None,
        "expires_at": row.expires_at and row.expires_at.isoformat(),
        "decision": row.decision,
        "decided_by": row.decided_by or None,
        "reason": shown(row.reason),
    }


def allowed_tool(row: AllowedTool) -> Item:
    return {
        "agent": row.agent,
        "tool": row.tool,
        "allowed_by": row.allowed_by,
        "allowed_at": row.created_at.isoformat(),
    }


def decision(row: Decision) -> Item:
    plain = ("agent", "origin", "checkpoint", "kind", "tool", "decision", "reason")
    return {
        "approval": str(row.approval),
        "run": str(row.run),
        **{name: getattr(row, name) for name in plain},
        "value": row.asked,
        "answer": row.value,
        "decided_by": row.who,
        "asked_at": row.asked_at.isoformat(),
        "decided_at": row.decided_at.isoformat(),
    }
