from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Query, Router
from pydantic import StrictBool, StrictInt

from debugger.api import bodies, forks, items
from debugger.api.items import Item
from runs.actions.forks import ForkChanges
from runs.experiments import cancellation, comparison_results, comparisons, results
from runs.models import Experiment
from runs.queries import runs

router = Router()


class ExperimentBody(bodies.Changes):
    """It has no `tools`: a tool is let run only by its name."""

    n: StrictInt
    check: Any = None
    unrecorded: Any = None
    despite_error: StrictBool = False
    call: StrictInt | None = None


@router.post("/runs/{key}/checkpoints/{number}/experiment")
def start_experiment(request: HttpRequest, key: str, number: int, body: ExperimentBody) -> HttpResponse:
    started = comparisons.start(
        runs.get(key), number, _changes(request, body), body.n, body.check, body.despite_error, body.unrecorded
    )
    return JsonResponse(_experiment(started), status=201)


@router.post("/runs/{key}/checkpoints/{number}/estimate")
def estimate_experiment(request: HttpRequest, key: str, number: int, body: ExperimentBody) -> Item:
    total = comparisons.estimate(runs.get(key), number, _changes(request, body), body.n).total
    return {"forks": 2 * body.n, "model_calls": total.calls, "usage": items.usage(total)}


@router.get("/experiments")
def list_experiments(request: HttpRequest, filters: Query[bodies.OfOneRun]) -> Item:
    return items.listed(results.matching(filters.run), filters, _experiment)


@router.get("/experiments/{key}")
def get_experiment(request: HttpRequest, key: str) -> Item:
    return _experiment(results.get(key))


@router.post("/experiments/{key}/cancel")
def cancel_experiment(request: HttpRequest, key: str) -> Item:
    return _experiment(cancellation.cancel(results.get(key)))


@router.delete("/experiments/{key}")
def delete_experiment(request: HttpRequest, key: str) -> HttpResponse:
    cancellation.delete(results.get(key))
    return HttpResponse(status=204)


def _changes(request: HttpRequest, body: ExperimentBody) -> ForkChanges:
    return replace(forks.changes_of(request, body, tools="strict"), call=body.call)


def _experiment(row: Experiment) -> Item:
    found = comparison_results.of(row)
    return {
        "id": str(row.id),
        "parent": {"run": str(row.run_id), "checkpoint": row.checkpoint},
        "n": row.size,
        "check": row.condition,
        "status": row.status,
        "error": row.error,
        "edited": _arm(found.edited),
        "unedited": _arm(found.unedited),
        "p_value": found.p_value,
        "verdict": found.verdict,
    }


def _arm(arm: results.Tally) -> Item:
    return {
        "counts": arm.counts,
        "rate": arm.score.rate,
        "interval": arm.score.interval,
        "usage": items.usage(arm.spent),
        "forks": [
            {"run": it.run and str(it.run.id), "outcome": it.standing, "detail": it.trial.detail or None}
            for it in arm.attempts
        ],
    }
