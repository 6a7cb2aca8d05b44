from dataclasses import asdict
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Query, Router

from debugger.access import person_of
from debugger.api import bodies, items
from debugger.api.items import Item
from runs.actions.forks import ForkChanges
from runs.bisecting import new_bisects
from runs.bisecting.budget import Budget
from runs.bisecting.progress import Progress, Sample
from runs.experiments import cancellation, results
from runs.models import Experiment
from runs.queries import runs

router = Router()


class BisectBody(bodies.Body):
    check: Any = None
    budget: Any = None
    unrecorded: Any = None
    secrets: Any = None
    code: Literal["today", "recorded"] | None = None


@router.post("/runs/{key}/bisect")
def start_bisect(request: HttpRequest, key: str, body: BisectBody) -> HttpResponse:
    return JsonResponse(_bisect(new_bisects.start(_plan(request, key, body))), status=201)


@router.post("/runs/{key}/bisect/estimate")
def estimate_bisect(request: HttpRequest, key: str, body: BisectBody) -> Item:
    found = new_bisects.estimate(plan := _plan(request, key, body))
    return {
        "budget": asdict(plan.budget),
        "code": found.code,
        "first": found.points.points[0].checkpoint,
        "forks": found.forks,
        "model_calls": found.usual.calls,
        "usage": items.usage(found.usual),
    }


@router.get("/bisects")
def list_bisects(request: HttpRequest, filters: Query[bodies.OfOneRun]) -> Item:
    return items.listed(results.matching(filters.run, Experiment.BISECT), filters, _bisect)


@router.get("/bisects/{key}")
def get_bisect(request: HttpRequest, key: str) -> Item:
    return _bisect(results.get(key, Experiment.BISECT))


@router.post("/bisects/{key}/cancel")
def cancel_bisect(request: HttpRequest, key: str) -> Item:
    return _bisect(cancellation.cancel(results.get(key, Experiment.BISECT)))


@router.delete("/bisects/{key}")
def delete_bisect(request: HttpRequest, key: str) -> HttpResponse:
    cancellation.delete(results.get(key, Experiment.BISECT))
    return HttpResponse(status=204)


def _plan(request: HttpRequest, key: str, body: BisectBody) -> new_bisects.Plan:
    secrets = {} if body.secrets is None else body.secrets
    changes = ForkChanges(who=person_of(request).name, secrets=secrets, code=body.code)
    return new_bisects.Plan(runs.get(key), body.check, Budget.checked(body.budget), body.unrecorded, changes)


def _bisect(row: Experiment) -> Item:
    found = Progress(row)
    good, span, passing = found.last_good, found.range, found.passing_fork
    return {
        "id": str(row.id),
        "run": str(row.run_id),
        "check": row.condition,
        "code": row.variants[0]["changes"]["code"],
        "status": row.status,
        "error": row.error,
        "finding": found.finding,
        "checkpoint": good and good.checkpoint,
        "step": good and good.end,
        "confidence": round(found.conclusion.confidence, 6),
        "passing_fork": passing and str(passing.id),
        "range": span
        and {
            "first": span.first.checkpoint,
            "last": span.last.checkpoint,
            "includes_start": span.includes_start,
            "includes_end": span.includes_end,
            "confidence": round(span.confidence, 6),
        },
        "first": found.points.points[0].checkpoint,
        "substituted_calls": dict(found.substituted_calls),
        "budget": asdict(found.budget),
        "limit": found.limit,
        "usage": items.usage(found.tally.spent),
        "points": [_point(number, sample) for number, sample in found.samples.items()],
    }


def _point(number: int, sample: Sample) -> Item:
    return {
        "checkpoint": number,
        **{name: getattr(sample.score, name) for name in ("passed", "judged", "rate", "interval")},
        "forks": [
            {
                "run": it.run and str(it.run.id),
                "outcome": it.standing,
                "passed": passed,
                "detail": it.trial.detail or None,
                "judged_by": it.trial.judged_by and it.trial.judged_by["name"],
            }
            for it, passed in sample.forks
        ],
    }
