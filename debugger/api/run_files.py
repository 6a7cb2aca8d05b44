from typing import Any, Literal

from django.http import HttpRequest
from ninja import Router
from pydantic import StrictInt, StrictStr

from debugger.api import bodies, items
from debugger.api.responses import Created, Ok, raw_body, refuses
from debugger.api.shapes import common
from forkpoint.store.run_file.reading import RunFileText
from runs.experiments import results
from runs.queries import runs
from runs.run_files import loading, saved_tests

router = Router()


class BehaviourBody(bodies.Body):
    name: StrictStr
    checks: list[Any] = []
    tries: StrictInt | None = None
    must_pass: StrictInt | None = None
    unrecorded: dict[str, Any] = {}


class TestBody(BehaviourBody):
    strength: Literal["exact", "behaviour"] = "exact"
    hold: list[StrictStr] = []
    ignore: list[StrictStr] = []


@router.post("/imports", openapi_extra=raw_body("A .forkpoint file.", is_required=True))
@refuses(409)
def load_file(request: HttpRequest, trust: bool = False) -> Ok[common.Run] | Created[common.Run]:
    loaded = loading.load(RunFileText("The file", request.body), trust)
    return Created(items.run(loaded.run)) if loaded.added else Ok(items.run(loaded.run))


@router.post("/runs/{key}/trust")
@refuses(409)
def trust_run(request: HttpRequest, key: str) -> common.Run:
    return items.run(loading.trust(runs.get(key)))


@router.post("/runs/{key}/test")
@refuses(409)
def save_run_as_test(request: HttpRequest, key: str, body: TestBody) -> Created[common.SavedTest]:
    plan = saved_tests.plan_of(**body.model_dump(exclude={"name"}))
    return Created(_saved(saved_tests.of_run(runs.get(key), body.name, plan)))


@router.post("/experiments/{key}/test")
@refuses(409)
def save_experiment_as_test(request: HttpRequest, key: str, body: BehaviourBody) -> Created[common.SavedTest]:
    plan = saved_tests.plan_of("behaviour", **body.model_dump(exclude={"name"}))
    return Created(_saved(saved_tests.of_experiment(results.get(key), body.name, plan)))


def _saved(test: saved_tests.SavedTest) -> common.SavedTest:
    return {
        "path": test.path,
        "folder": test.folder,
        "commands": test.commands,
        "paths": test.paths,
        "notes": test.notes,
    }
