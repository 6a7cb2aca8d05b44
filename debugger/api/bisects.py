from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router

from debugger.access import person_of
from debugger.api import bodies, items
from debugger.api.responses import Created, NoContent, refuses
from debugger.api.shapes import experiments as shapes
from debugger.api.shapes.common import Listed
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
@refuses(409)
def start_bisect(request: HttpRequest, key: str, body: BisectBody) -> Created[shapes.Bisect]:
    return Created(_bisect(new_bisects.start(_plan(request, key, body))))


@router.post("/runs/{key}/bisect/estimate")
@refuses(409)
def estimate_bisect(request: HttpRequest, key: str, body: BisectBody) -> shapes.BisectEstimate:
    found = new_bisects.estimate(plan := _plan(request, key, body))
    return {
        "budget": _budget(plan.budget),
        "code": found.code,
        "first": found.points.points[0].checkpoint,
        "forks": found.forks,
        "model_calls": found.usual.calls,
        "usage": items.usage(found.usual),
    }


@router.get("/bisects")
def list_bisects(request: HttpRequest, filters: Query[bodies.OfOneRun]) -> Listed[shapes.Bisect]:
    return items.listed(results.matching(filters.run, Experiment.BISECT), filters, _bisect)


@router.get("/bisects/{key}")
def get_bisect(request: HttpRequest, key: str) -> shapes.Bisect:
    return _bisect(results.get(key, Experiment.BISECT))


@router.post("/bisects/{key}/cancel")
@refuses(409)
def cancel_bisect(request: HttpRequest, key: str) -> shapes.Bisect:
    return _bisect(cancellation.cancel(results.get(key, Experiment.BISECT)))


@router.delete("/bisects/{key}")
def delete_bisect(request: HttpRequest, key: str) -> NoContent:
    cancellation.delete(results.get(key, Experiment.BISECT))
    return NoContent()


def _plan(request: HttpRequest, key: str, body: BisectBody) -> new_bisects.Plan:
    secrets = {} if body.secrets is None else body.secrets
    changes = ForkChanges(who=person_of(request).name, secrets=secrets, code=body.code)
    return new_bisects.Plan(runs.get(key), body.check, Budget.checked(body.budget), body.unrecorded, changes)


def _bisect(row: Experiment) -> shapes.Bisect:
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
        "passing_fork": str(passing.id) if passing else None,
        "range": {
            "first": span.first.checkpoint,
            "last": span.last.checkpoint,
            "includes_start": span.includes_start,
            "includes_end": span.includes_end,
            "confidence": round(span.confidence, 6),
        }
        if span
        else None,
        "first": found.points.points[0].checkpoint,
        "substituted_calls": dict(found.substituted_calls),
        "budget": _budget(found.budget),
        "limit": found.limit,
        "usage": items.usage(found.tally.spent),
        "points": [_point(number, sample) for number, sample in found.samples.items()],
    }


def _budget(budget: Budget) -> shapes.Budget:
    return {"forks": budget.forks, "dollars": budget.dollars}


def _point(number: int, sample: Sample) -> shapes.BisectPoint:
    score = sample.score
    return {
        "checkpoint": number,
        "passed": score.passed,
        "judged": score.judged,
        "rate": score.rate,
        "interval": score.interval,
        "forks": [
            {
                "run": str(it.run.id) if it.run else None,
                "outcome": it.standing,
                "passed": passed,
                "detail": it.trial.detail or None,
                "judged_by": it.trial.judged_by and it.trial.judged_by["name"],
            }
            for it, passed in sample.forks
        ],
    }
