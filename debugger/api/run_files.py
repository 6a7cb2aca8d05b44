from dataclasses import asdict
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Router
from pydantic import StrictInt, StrictStr

from debugger.api import bodies, items
from debugger.api.items import Item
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


@router.post("/imports")
def load_file(request: HttpRequest, trust: bool = False) -> HttpResponse:
    """The body is a .forkpoint file."""
    loaded = loading.load(RunFileText("The file", request.body), trust)
    return JsonResponse(items.run(loaded.run), status=201 if loaded.added else 200)


@router.post("/runs/{key}/trust")
def trust_run(request: HttpRequest, key: str) -> Item:
    return items.run(loading.trust(runs.get(key)))


@router.post("/runs/{key}/test")
def save_run_as_test(request: HttpRequest, key: str, body: TestBody) -> HttpResponse:
    plan = saved_tests.plan_of(**body.model_dump(exclude={"name"}))
    return JsonResponse(asdict(saved_tests.of_run(runs.get(key), body.name, plan)), status=201)


@router.post("/experiments/{key}/test")
def save_experiment_as_test(request: HttpRequest, key: str, body: BehaviourBody) -> HttpResponse:
    plan = saved_tests.plan_of("behaviour", **body.model_dump(exclude={"name"}))
    return JsonResponse(asdict(saved_tests.of_experiment(results.get(key), body.name, plan)), status=201)
