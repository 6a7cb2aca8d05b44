"""Forking from a checkpoint, or from a call with another result."""

from dataclasses import replace

from django.http import HttpRequest
from ninja import Router

from debugger.access import person_of
from debugger.api import bodies, items
from debugger.api.responses import Created, refuses
from debugger.api.shapes import common
from forkpoint.replay import replay_options
from runs.actions import forks
from runs.queries import runs, timeline

router = Router()
_NO_EDITS = bodies.Fork()


@router.post("/runs/{key}/checkpoints/{number}/fork")
@refuses(409)
def fork_run(request: HttpRequest, key: str, number: int, body: bodies.Fork = _NO_EDITS) -> Created[common.Run]:
    fork = forks.fork(runs.get(key), number, _changes(request, body), body.paused)
    return Created(items.run(fork))


@router.post("/runs/{key}/checkpoints/{number}/preview")
@refuses(409)
def preview_fork(request: HttpRequest, key: str, number: int, body: bodies.Fork = _NO_EDITS) -> common.Preview:
    return items.preview(forks.preview(runs.get(key), number, _changes(request, body)))


@router.post("/runs/{key}/calls/{number}/fork")
@refuses(409)
def fork_at_call(request: HttpRequest, key: str, number: int, body: bodies.Fork) -> Created[common.Run]:
    run, changes = runs.get(key), replace(_changes(request, body), call=number)
    fork = forks.fork(run, timeline.call(run, number).checkpoint, changes, body.paused)
    return Created(items.run(fork))


def changes_of(request: HttpRequest, body: bodies.Changes, tools: str) -> forks.ForkChanges:
    return forks.ForkChanges(
        edits=[] if body.edits is None else body.edits,
        overrides=body.overrides,
        reroute=body.reroute,
        config=body.config,
        context=body.context,
        approve=body.approve,
        replay=replay_options.checked(body.models, tools, body.by_tool, body.allow_network),
        secrets={} if body.secrets is None else body.secrets,
        code=body.code,
        who=person_of(request).name,
    )


def _changes(request: HttpRequest, body: bodies.Fork) -> forks.ForkChanges:
    return replace(changes_of(request, body, body.tools), break_when=body.break_when)
