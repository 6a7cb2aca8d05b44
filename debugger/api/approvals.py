"""The routes for approvals and their audit trail."""

import json
from collections.abc import AsyncIterator

from django.http import HttpRequest, HttpResponse, JsonResponse, StreamingHttpResponse
from ninja import Query, Router

from debugger import access
from debugger.api import bodies, items
from debugger.api.items import Item
from runs.actions import allowed_tools, continuations, decisions
from runs.actions.answers import NO_VALUE, Choice
from runs.models import Decision
from runs.queries import agents, approvals

router = Router()


@router.get("/approvals")
def list_approvals(request: HttpRequest, filters: Query[bodies.ApprovalFilters]) -> Item:
    return items.listed(approvals.matching(filters.run, filters.status), filters, items.approval)


@router.get("/approvals/{key}")
def get_approval(request: HttpRequest, key: str) -> Item:
    return items.approval(approvals.get(key))


@router.post("/approvals/{key}")
def decide(request: HttpRequest, key: str, body: bodies.Decision) -> HttpResponse:
    person = access.person_of(request)
    value = body.value if "value" in body.model_fields_set else NO_VALUE
    choice = Choice(body.decision, value, body.reason or "", body.always)
    decided = continuations.decide(asked := approvals.get(key), choice, person.name, person.may_develop)
    return JsonResponse(items.approval(decided), status=200 if decided.id == asked.id else 201)


@router.get("/allowed-tools")
def list_allowed_tools(request: HttpRequest, filters: Query[bodies.OfOneAgent]) -> Item:
    return items.listed(agents.get(filters.agent).allowed_tools, filters, items.allowed_tool)


@router.post("/allowed-tools")
def allow_tool(request: HttpRequest, body: bodies.ToolOfAgent) -> Item:
    allowed_tools.check_name(body.agent, body.tool)
    return items.allowed_tool(decisions.allow_for_good(body.agent, body.tool, access.person_of(request).name))


@router.delete("/allowed-tools")
def take_tool_back(request: HttpRequest, agent: str, tool: str) -> HttpResponse:
    allowed_tools.take_back(agent, tool)
    return HttpResponse(status=204)


@router.get("/audit")
def list_decisions(request: HttpRequest, filters: Query[bodies.OfOneRun]) -> Item:
    return items.listed(approvals.trail(filters.run), filters, _line)


@router.get("/audit/export")
def export_decisions(request: HttpRequest, run: str = "") -> StreamingHttpResponse:
    async def lines() -> AsyncIterator[str]:
        last = 0
        while rows := [row async for row in approvals.trail(run).filter(id__gt=last)[:200]]:
            last = rows[-1].pk
            yield "".join(f"{json.dumps(_line(row))}\n" for row in rows)

    headers = {"Content-Disposition": 'attachment; filename="audit.jsonl"'}
    return StreamingHttpResponse(lines(), content_type="application/jsonl", headers=headers)


def _line(row: Decision) -> Item:
    """With what the person had before them."""
    return {**items.decision(row), "request": row.request, "description": row.description, "reasoning": row.reasoning}
