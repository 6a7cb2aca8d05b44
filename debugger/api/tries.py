"""Trying one model call with changes, and forking with one of its replies."""

from __future__ import annotations

from typing import Any, Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import StrictBool, StrictInt, StrictStr

from debugger.access import person_of
from debugger.api import bodies, items
from debugger.api.responses import Created, NoContent, refuses
from debugger.api.shapes import common
from debugger.api.shapes import experiments as shapes
from forkpoint.masking.sealed_text import shown
from forkpoint.replay import replay_options
from runs.actions.forks import ForkChanges
from runs.costs import spending
from runs.experiments import cancellation, results, tries
from runs.models import Call, Experiment
from runs.queries import runs, timeline, values

router = Router()


class MessageText(bodies.Body):
    message: StrictInt
    part: StrictInt = 0
    text: StrictStr


class TryBody(bodies.Body):
    n: StrictInt = 1
    overrides: Any = None
    messages: list[MessageText] = []
    code: Literal["today", "recorded"] | None = None
    secrets: Any = None


class GoOn(bodies.Body):
    tools: Literal["live", "reuse", "guarded", "strict"] = "guarded"
    by_tool: Any = None
    approve: Any = None
    paused: StrictBool = False


_ONCE, _GUARDED = TryBody(), GoOn()


@router.post("/runs/{key}/calls/{number}/try")
@refuses(409)
def try_call(request: HttpRequest, key: str, number: int, body: TryBody = _ONCE) -> Created[shapes.Try]:
    run, who = runs.get(key), person_of(request).name
    changes = ForkChanges(overrides=body.overrides, code=body.code, secrets=body.secrets or {}, who=who)
    texts = {(it.message, it.part): it.text for it in body.messages}
    return Created(_try(tries.start(run, tries.model_call(run, number), changes, texts, body.n)))


@router.get("/tries/{key}")
def get_try(request: HttpRequest, key: str) -> shapes.Try:
    return _try(tries.get(key))


@router.delete("/tries/{key}")
def delete_try(request: HttpRequest, key: str) -> NoContent:
    cancellation.delete(tries.get(key))
    return NoContent()


@router.post("/tries/{key}/replies/{number}/fork")
@refuses(409)
def fork_with_reply(request: HttpRequest, key: str, number: int, body: GoOn = _GUARDED) -> Created[common.Run]:
    tried, replay = tries.get(key), replay_options.checked("live", body.tools, body.by_tool)
    changes = ForkChanges(replay=replay, approve=body.approve, who=person_of(request).name)
    return Created(items.run(tries.go_on(tried, number, changes, body.paused)))


def _try(row: Experiment) -> shapes.Try:
    replies = tries.replies(row)
    return {
        "id": str(row.id),
        "run": str(row.run_id),
        "call": row.details["call"],
        "status": "running" if any(it.is_awaited for it in replies) else "finished",
        "overrides": shown(tries.changes_of(row).overrides),
        "recorded": _answer(timeline.call(row.run, row.details["call"])),
        "replies": [
            {**_answer(it.call), "number": it.number, "status": it.status, "error": it.problem or None}
            for it in replies
        ],
        "usage": items.usage(results.of(row).spent),
        "warnings": tries.warnings(row, replies),
    }


def _answer(call: Call | None) -> shapes.ModelAnswer:
    if call is None:
        return {
            "run": None,
            "call": None,
            "name": None,
            "result": None,
            "input_tokens": None,
            "output_tokens": None,
            "cost": None,
            "seconds": None,
        }
    result = shown(values.json_of(call.result))
    return {
        "run": str(call.run_id),
        "call": call.pk,
        "name": call.name,
        "result": result,
        "input_tokens": call.input_tokens,
        "output_tokens": call.output_tokens,
        "cost": spending.of_call(call),
        "seconds": call.seconds,
    }
