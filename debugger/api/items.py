"""The JSON for each thing that the API returns."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, Literal, TypeVar, cast

from django.db.models import QuerySet

from debugger.api.bodies import Page
from debugger.api.shapes import approvals as approval_shapes
from debugger.api.shapes import common
from debugger.api.shapes.common import Listed
from forkpoint.masking.sealed_text import hide_settings, shown
from runs.costs import spending
from runs.exporting.shapes import LostValue, Usage
from runs.models import Agent, AllowedTool, Approval, Call, Checkpoint, Decision, Run
from runs.queries import agents, approvals, bounded_values, breakpoints, overrides, runs, stores, values
from runs.queries.recorded_programs import Program
from runs.queries.timeline import CheckpointSummary

T = TypeVar("T")


def listed(rows: QuerySet[Any] | list[Any], page: Page, item: Callable[[Any], T]) -> Listed[T]:
    count = len(rows) if isinstance(rows, list) else rows.count()
    return {"items": [item(row) for row in rows[page.offset : page.offset + page.limit]], "count": count}


def agent(row: Agent) -> common.Agent:
    return {"name": row.name, "kind": row.kind, "error": row.problem, "is_loading": row.is_loading}


def run(row: Run) -> common.Run:
    return {**_run_fields(row, values.json_of(row.output), row.context), "config": hide_settings(row.config)}


def listed_run(row: Run) -> common.ListedRun:
    """Takes a row of `runs.with_small_settings`."""
    output, small, omitted = None, vars(row), list[Literal["output", "config", "context"]]()
    try:
        output = bounded_values.json_of(row.output or "null", runs.LARGEST_LISTED)
    except bounded_values.TooLargeToReadError:
        omitted.append("output")
    if small["small_config"] is None:
        omitted.append("config")
    if small["small_context"] is None:
        omitted.append("context")
    config, context = (json.loads(small[name] or "null") for name in ("small_config", "small_context"))
    return {**_run_fields(row, output, context), "config": hide_settings(config), "omitted": omitted}


def _run_fields(row: Run, output: Any, context: Any) -> common.RunFields:
    return {
        "id": str(row.id),
        "agent": row.agent,
        "status": row.status,
        "output": output,
        "error": row.error,
        "status_detail": agents.lack_of_worker(row) or row.note or None,
        "parent": {"run": str(row.parent_id), "checkpoint": cast(int, row.forked_at)} if row.parent_id else None,
        "usage": {**usage(spending.of_run(row)), "input_tokens": row.input_tokens, "output_tokens": row.output_tokens},
        "imported": {"source": row.imported["source"], "thread": row.imported["thread"]} if row.imported else None,
        "recorded": None if row.recorded is None else cast(common.Program, vars(Program.of(row.recorded))),
        "loaded_at": row.loaded_at.isoformat() if row.loaded_at else None,
        "trusted": row.is_trusted,
        "context": hide_settings(context),
        "breakpoints": row.breakpoints,
        "break_when": row.break_when or None,
        "name": row.name or None,
        "approve": row.approve,
        "sandbox": row.sandbox,
        "given_paths": row.given_paths,
        "sandbox_from": row.sandbox_from,
        "stream_tokens": row.stream_tokens,
        "executor": row.executor or None,
        "replay": _replay(row.replay) if row.replay else None,
        "overrides": shown(row.overrides),
        "code": "recorded" if row.recorded_code else "today",
        "departure": row.departure,
        "warnings": [*approvals.warnings(row), *breakpoints.warnings(row), *overrides.warnings(row), *row.warnings],
    }


def _replay(stored: dict[str, Any]) -> common.Replay:
    return {
        "models": shown(stored["models"]),
        "tools": shown(stored["tools"]),
        "by_tool": shown(stored["by_tool"]),
        "allow_network": shown(stored["allow_network"]),
    }


def usage(spent: spending.Spending) -> Usage:
    return {
        "input_tokens": spent.input_tokens,
        "output_tokens": spent.output_tokens,
        "cost": spent.cost,
        "unpriced_calls": spent.unpriced_calls,
    }


def checkpoint(row: Checkpoint, of: Run) -> CheckpointSummary:
    return {
        "number": row.number,
        "scope": row.scope,
        "ran": row.ran,
        "next": row.next,
        "inherited": row.run_id != of.id,
    }


def whole_checkpoint(row: Checkpoint, of: Run) -> common.Checkpoint:
    return {**checkpoint(row, of), "state": values.json_of(row.state), "lost": lost(row.lost)}


def lost(pairs: list[list[str]]) -> list[LostValue]:
    return [{"path": path, "type": name} for path, name in pairs]


def preview(answer: dict[str, Any]) -> common.Preview:
    warnings = [*answer["notes"], *(it["text"] for it in (*answer["stale"], *answer["broken"]))]
    return {
        "next": answer["next"],
        "rerouted": answer["rerouted"],
        "kept": answer["kept"],
        "enclosing": answer["enclosing"],
        "missing_secrets": answer["missing_secrets"],
        "lost": lost([*answer["lost"], *answer.get("lost_variables", ())]),
        "warnings": warnings,
    }


def stored(row: stores.Item) -> common.StoreItem:
    return {"namespace": row.namespace, "key": row.key, "value": row.value.json()}


def call(row: Call) -> common.CallSummary:
    return {
        "id": row.id,
        "kind": row.kind,
        "name": row.name,
        "checkpoint": row.checkpoint,
        "within": row.within,
        "source": row.source,
        "status": row.status,
        "input_tokens": row.input_tokens,
        "output_tokens": row.output_tokens,
        "cache_read_tokens": row.cache_read_tokens,
        "cost": spending.of_call(row),
        "overrides": overrides.words_for(row),
    }


def whole_call(row: Call) -> common.Call:
    return {
        **call(row),
        "request": values.json_of(row.request),
        "result": shown(values.json_of(row.result)),
        "error": row.error or None,
    }


def approval(row: Approval) -> approval_shapes.Approval:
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
        "expires_at": row.expires_at.isoformat() if row.expires_at else None,
        "decision": row.decision,
        "decided_by": row.decided_by or None,
        "reason": shown(row.reason),
    }


def allowed_tool(row: AllowedTool) -> approval_shapes.AllowedTool:
    return {
        "agent": row.agent,
        "tool": row.tool,
        "allowed_by": row.allowed_by,
        "allowed_at": row.created_at.isoformat(),
    }


def decision(row: Decision) -> approval_shapes.AuditEntry:
    return {
        "approval": str(row.approval),
        "run": str(row.run),
        "agent": row.agent,
        "origin": row.origin,
        "checkpoint": row.checkpoint,
        "kind": row.kind,
        "tool": row.tool,
        "decision": row.decision,
        "reason": row.reason,
        "value": row.asked,
        "answer": row.value,
        "decided_by": row.who,
        "asked_at": row.asked_at.isoformat(),
        "decided_at": row.decided_at.isoformat(),
        "request": row.request,
        "description": row.description,
        "reasoning": row.reasoning,
    }
