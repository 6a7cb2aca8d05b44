"""The routes for approvals and their audit trail."""

import json
from collections.abc import AsyncIterator
from typing import Annotated

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Router

from debugger import access
from debugger.api import bodies, items
from debugger.api.responses import Created, Download, NoContent, Ok, refuses
from debugger.api.shapes import approvals as shapes
from debugger.api.shapes.common import Listed
from runs.actions import allowed_tools, continuations, decisions
from runs.actions.answers import NO_VALUE, Choice
from runs.queries import agents, approvals

router = Router()
_LINES = Download("JSON Lines. The schema is that of each line.", {"application/jsonl": shapes.AuditEntry})


@router.get("/approvals")
def list_approvals(request: HttpRequest, filters: Query[bodies.ApprovalFilters]) -> Listed[shapes.Approval]:
    return items.listed(approvals.matching(filters.run, filters.status), filters, items.approval)


@router.get("/approvals/{key}")
def get_approval(request: HttpRequest, key: str) -> shapes.Approval:
    return items.approval(approvals.get(key))


@router.post("/approvals/{key}")
@refuses(409)
def decide(request: HttpRequest, key: str, body: bodies.Decision) -> Ok[shapes.Approval] | Created[shapes.Approval]:
    person = access.person_of(request)
    value = body.value if "value" in body.model_fields_set else NO_VALUE
    choice = Choice(body.decision, value, body.reason or "", body.always)
    decided = continuations.decide(asked := approvals.get(key), choice, person.name, person.may_develop)
    return Ok(items.approval(decided)) if decided.id == asked.id else Created(items.approval(decided))


@router.get("/allowed-tools")
@refuses(404)
def list_allowed_tools(request: HttpRequest, filters: Query[bodies.OfOneAgent]) -> Listed[shapes.AllowedTool]:
    return items.listed(agents.get(filters.agent).allowed_tools, filters, items.allowed_tool)


@router.post("/allowed-tools")
@refuses(404)
def allow_tool(request: HttpRequest, body: bodies.ToolOfAgent) -> shapes.AllowedTool:
    allowed_tools.check_name(body.agent, body.tool)
    return items.allowed_tool(decisions.allow_for_good(body.agent, body.tool, access.person_of(request).name))


@router.delete("/allowed-tools")
@refuses(404)
def take_tool_back(request: HttpRequest, agent: str, tool: str) -> NoContent:
    allowed_tools.take_back(agent, tool)
    return NoContent()


@router.get("/audit")
def list_decisions(request: HttpRequest, filters: Query[bodies.OfOneRun]) -> Listed[shapes.AuditEntry]:
    return items.listed(approvals.trail(filters.run), filters, items.decision)


@router.get("/audit/export")
def export_decisions(request: HttpRequest, run: str = "") -> Annotated[StreamingHttpResponse, _LINES]:
    async def lines() -> AsyncIterator[str]:
        last = 0
        while rows := [row async for row in approvals.trail(run).filter(id__gt=last)[:200]]:
            last = rows[-1].pk
            yield "".join(f"{json.dumps(items.decision(row))}\n" for row in rows)

    headers = {"Content-Disposition": 'attachment; filename="audit.jsonl"'}
    return StreamingHttpResponse(lines(), content_type="application/jsonl", headers=headers)
