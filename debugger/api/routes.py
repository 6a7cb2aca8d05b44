from dataclasses import fields
from typing import cast

from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import Query

from debugger.access import person_of, refusal
from debugger.api import (
    approvals,
    bisects,
    bodies,
    compare,
    experiments,
    exports,
    files,
    finding,
    forks,
    items,
    outlines,
    protocol,
    recordings,
    run_files,
    source,
    tries,
)
from debugger.api.responses import Created, NoContent, Ok, refuses
from debugger.api.shapes import common
from debugger.api.shapes.common import Listed
from debugger.api.shapes.finding import CheckpointList, ListedCheckpoint
from forkpoint.errors import InvalidError, nearest
from runs.actions import continuations, new_runs, run_controls
from runs.experiments import cancellation
from runs.models import Run
from runs.queries import agents, run_filters, runs, stores, timeline

api = protocol.make_api()
api.add_router("", approvals.router)
api.add_router("", forks.router)
api.add_router("", finding.router)
api.add_router("", compare.router)
api.add_router("", experiments.router)
api.add_router("", tries.router)
api.add_router("", bisects.router)
api.add_router("", exports.router)
api.add_router("", files.router)
api.add_router("", outlines.router)
api.add_router("", recordings.router)
api.add_router("", run_files.router)
api.add_router("", source.router)


@api.get("/agents")
def list_agents(request: HttpRequest, page: Query[bodies.Page]) -> Listed[common.Agent]:
    return items.listed(agents.listed(), page, items.agent)


@api.post("/runs")
@refuses(404)
def start_run(request: HttpRequest, body: bodies.Start) -> Ok[common.Run] | Created[common.Run]:
    options = new_runs.RunOptions(**{it.name: getattr(body, it.name) for it in fields(new_runs.RunOptions)})
    run, is_new = new_runs.start_once(body.key, body.agent, body.input, options, body.guarded)
    return Created(items.run(run)) if is_new else Ok(items.run(run))


@api.get("/runs")
def list_runs(request: HttpRequest, filters: Query[bodies.RunFilters]) -> Listed[common.ListedRun]:
    for name in sorted(request.GET.keys() - bodies.RunFilters.model_fields.keys()):  # or every run would seem to match
        raise InvalidError(f"There is no filter {name!r}. {nearest(name, bodies.RunFilters.model_fields)}")
    found = run_filters.matching(filters.without_paging())
    return items.listed(runs.with_small_settings(found.runs), filters, items.listed_run)


@api.get("/runs/{key}")
def get_run(request: HttpRequest, key: str) -> common.Run:
    return items.run(runs.get(key))


@api.delete("/runs/{key}")
def delete_run(request: HttpRequest, key: str) -> NoContent:
    cancellation.delete_run(runs.get(key))
    return NoContent()


def _run_or_fork(asked: Run, went_on: Run) -> Ok[common.Run] | Created[common.Run]:
    return Ok(items.run(went_on)) if went_on.id == asked.id else Created(items.run(went_on))


def _add_steering(verb: str) -> None:
    @refuses(409)
    def go_on(request: HttpRequest, key: str) -> Ok[common.Run] | Created[common.Run]:
        run = runs.get(key)
        return _run_or_fork(run, continuations.steer(run, verb, person_of(request).name))

    @refuses(409)
    def stop(request: HttpRequest, key: str) -> Ok[common.Run]:
        return Ok(items.run(continuations.steer(runs.get(key), verb, person_of(request).name)))

    name, path = f"{verb}_run", f"/runs/{{key}}/{verb}"
    add = api.post(path, operation_id=name, url_name=name, summary=f"{verb.title()} Run")
    add(stop if verb in ("pause", "cancel") else go_on)


for _verb in run_controls.VERBS:
    _add_steering(_verb)


@api.post("/runs/{key}/continue")
@refuses(409)
def continue_run(request: HttpRequest, key: str, body: bodies.Turn) -> Ok[common.Run] | Created[common.Run]:
    run = runs.get(key)
    return _run_or_fork(run, continuations.take_another_turn(run, body.input, person_of(request).name))


@api.put("/runs/{key}/breakpoints")
def set_breakpoints(request: HttpRequest, key: str, body: bodies.Breakpoints) -> common.Run:
    return items.run(run_controls.set_breakpoints(runs.get(key), body.breakpoints, body.break_when))


@api.get("/runs/{key}/checkpoints")
def list_checkpoints(request: HttpRequest, key: str, page: Query[finding.Search]) -> CheckpointList:
    run = runs.get(key)
    if page.where is not None or page.text is not None:
        return finding.searched(run, page)
    rows = cast(list[ListedCheckpoint], timeline.outline(run, page.offset, page.limit))
    return {"items": rows, "count": 0 if run.head is None else run.head + 1}


@api.get("/runs/{key}/checkpoints/{number}")
def get_checkpoint(request: HttpRequest, key: str, number: int) -> common.Checkpoint:
    run = runs.get(key)
    return items.whole_checkpoint(timeline.checkpoint(run, number), run)


@api.get("/runs/{key}/checkpoints/{number}/store")
def list_store(request: HttpRequest, key: str, number: int, page: Query[bodies.Page]) -> Listed[common.StoreItem]:
    return items.listed(stores.contents(timeline.checkpoint(runs.get(key), number)), page, items.stored)


@api.get("/runs/{key}/calls")
def list_calls(request: HttpRequest, key: str, page: Query[bodies.Page]) -> Listed[common.CallSummary]:
    return items.listed(timeline.calls(runs.get(key)), page, items.call)


@api.get("/runs/{key}/calls/{number}")
def get_call(request: HttpRequest, key: str, number: int) -> common.Call:
    return items.whole_call(timeline.call(runs.get(key), number))


@csrf_exempt
def no_such_route(request: HttpRequest) -> HttpResponse:
    return refusal(404, f"There is no route {request.path}. /api/v1/openapi.json lists them.")
