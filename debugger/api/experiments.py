from dataclasses import replace
from typing import Any, Literal

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import StrictBool, StrictInt, StrictStr

from debugger.api import bodies, forks, items
from debugger.api.responses import Created, NoContent, refuses
from debugger.api.shapes import experiments as shapes
from debugger.api.shapes.common import Listed
from forkpoint.errors import InvalidError
from forkpoint.masking.sealed_text import shown
from runs.actions.forks import ForkChanges
from runs.experiments import cancellation, comparison_results, comparisons, results
from runs.experiments.comparisons import Plan, Start
from runs.experiments.new_experiments import Variant
from runs.models import Experiment
from runs.queries import runs

router = Router()


class VariantBody(bodies.Body):
    name: StrictStr = ""
    edits: Any = None
    call: StrictInt | None = None
    reroute: StrictBool = False
    context: Any = None
    config: Any = None
    overrides: Any = None
    code: Literal["today", "recorded"] | None = None


class ExperimentBody(bodies.Changes):
    """It has no `tools`: what may run is in `unrecorded` and `by_tool`."""

    n: StrictInt
    check: Any = None
    despite_error: StrictBool = False
    call: StrictInt | None = None
    variants: list[VariantBody] | None = None
    baseline: VariantBody = VariantBody()
    unrecorded: Any = None
    later_turns: StrictBool = False


class SeveralRunsBody(ExperimentBody):
    runs: list[Any]
    later_turns: StrictBool = True


@router.post("/runs/{key}/checkpoints/{number}/experiment")
@refuses(409)
def start_experiment(request: HttpRequest, key: str, number: int, body: ExperimentBody) -> Created[shapes.Experiment]:
    plan = _plan(request, body, [Start(runs.get(key), number)])
    return Created(_experiment(comparisons.start(plan, body.despite_error)))


@router.post("/runs/{key}/checkpoints/{number}/estimate")
@refuses(409)
def estimate_experiment(request: HttpRequest, key: str, number: int, body: ExperimentBody) -> shapes.Estimate:
    return _estimate(_plan(request, body, [Start(runs.get(key), number)]))


@router.post("/experiments")
@refuses(404, 409)
def start_from_runs(request: HttpRequest, body: SeveralRunsBody) -> Created[shapes.Experiment]:
    plan = _plan(request, body, _starts(body.runs))
    return Created(_experiment(comparisons.start(plan, body.despite_error)))


@router.post("/experiments/estimate")
@refuses(404, 409)
def estimate_from_runs(request: HttpRequest, body: SeveralRunsBody) -> shapes.Estimate:
    return _estimate(_plan(request, body, _starts(body.runs)))


@router.get("/experiments")
def list_experiments(request: HttpRequest, filters: Query[bodies.OfOneRun]) -> Listed[shapes.Experiment]:
    return items.listed(results.matching(filters.run), filters, _experiment)


@router.get("/experiments/{key}")
def get_experiment(request: HttpRequest, key: str) -> shapes.Experiment:
    return _experiment(results.get(key))


@router.post("/experiments/{key}/cancel")
@refuses(409)
def cancel_experiment(request: HttpRequest, key: str) -> shapes.Experiment:
    return _experiment(cancellation.cancel(results.get(key)))


@router.delete("/experiments/{key}")
def delete_experiment(request: HttpRequest, key: str) -> NoContent:
    cancellation.delete(results.get(key))
    return NoContent()


def _starts(given: list[Any]) -> list[Start]:
    if len(given) > comparisons.MOST_RUNS:
        raise InvalidError(f"An experiment forks 1 to {comparisons.MOST_RUNS} runs, not {len(given)}.")
    named = [{"run": it} if isinstance(it, str) else it for it in given]
    if not all(
        isinstance(it, dict) and isinstance(it.get("run"), str) and it.keys() <= {"run", "check"} for it in named
    ):
        raise InvalidError('Each of runs is a run\'s id, or {"run": ID, "check": CHECK}.')
    return [Start(runs.get(it["run"]), 0, it.get("check")) for it in named]


def _plan(request: HttpRequest, body: ExperimentBody, starts: list[Start]) -> Plan:
    changes = replace(forks.changes_of(request, body, tools="strict"), call=body.call)
    shared = comparisons.unedited(changes)
    if body.variants is not None and (both := [it for it in VariantBody.model_fields if getattr(body, it, None)]):
        raise InvalidError(f"With variants, give {both[0]} inside each variant that is to have it.")
    variants = [Variant(changes)] if body.variants is None else [_variant(shared, it) for it in body.variants]
    if body.baseline.code == "recorded":
        variants = [replace(it, changes=replace(it.changes, code=it.changes.code or "today")) for it in variants]
    return Plan(
        starts=starts,
        baseline=_variant(shared, body.baseline),
        variants=variants,
        size=body.n,
        check=body.check,
        unrecorded=body.unrecorded,
        takes_turns=body.later_turns,
    )


def _variant(shared: ForkChanges, body: VariantBody) -> Variant:
    given = {name: value for name, value in body if name != "name" and value is not None}
    return Variant(replace(shared, **given), body.name)


def _estimate(plan: Plan) -> shapes.Estimate:
    comparisons.check_forks(plan)
    total = comparisons.estimate(plan).total
    return {"forks": plan.forks, "model_calls": total.calls, "usage": items.usage(total)}


def _experiment(row: Experiment) -> shapes.Experiment:
    found = comparison_results.of(row)
    baseline, variants = _side(found.baseline), list(map(_side, found.variants))
    return {
        "id": str(row.id),
        "parent": {"run": str(row.run_id), "checkpoint": row.checkpoint},
        "n": row.size,
        "check": row.condition,
        "unrecorded": shown(row.variants[0]["changes"]["replay"].get("unrecorded")),
        "later_turns": row.takes_turns,
        "status": row.status,
        "error": row.error,
        "baseline": baseline,
        "variants": variants,
        "runs": [
            {
                "run": str(it.run.id) if it.run else None,
                "check": it.check,
                "baseline": _rate(it.baseline),
                "variants": list(map(_rate, it.variants)),
            }
            for it in found.by_run
        ],
        "usage": items.usage(found.all.spent),
        "check_usage": items.usage(found.all.spent_by_check),
        "edited": variants[0],
        "unedited": baseline,
        "p_value": variants[0]["p_value"],
        "verdict": variants[0]["verdict"],
    }


def _rate(side: comparison_results.Side) -> shapes.Rate:
    score, found = side.tally.score, side.finding
    rate: shapes.Rate = {"name": side.name, "counts": side.tally.counts, "rate": score.rate, "interval": score.interval}
    if found:
        rate |= {"verdict": found.verdict, "p_value": found.p_value, "uncorrected_p_value": found.own_p_value}
    return rate


def _side(side: comparison_results.Side) -> shapes.Variant:
    tally = side.tally
    return {
        **_rate(side),
        "changes": side.changes,
        "usage": items.usage(tally.spent_by_forks),
        "each": {"cost": tally.cost_each, "tokens": tally.tokens_each, "seconds": tally.seconds_each},
        "warnings": [{"text": text, "forks": count} for text, count in tally.warnings.items()],
        "forks": [
            {
                "run": str(it.run.id) if it.run else None,
                "parent": str(it.trial.parent_id) if it.trial.parent_id else None,
                "outcome": it.standing,
                "detail": it.trial.detail or None,
                "judged_by": it.trial.judged_by and it.trial.judged_by["name"],
            }
            for it in tally.attempts
        ],
    }
