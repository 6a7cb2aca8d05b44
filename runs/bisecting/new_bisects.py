"""Checks a search for the deciding step, says what it may cost, and stores it as an experiment."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, replace
from itertools import cycle, islice
from math import ceil, log2
from typing import Any

from forkpoint.errors import InvalidError, WrongMomentError
from runs.actions import code_choice, forks
from runs.bisecting import points
from runs.bisecting.budget import Budget
from runs.costs import spending
from runs.experiments import comparisons, new_experiments, outcome_check, tool_rules
from runs.experiments.new_experiments import Variant
from runs.models import Experiment, Run, Status
from runs.queries import agents, kept_source
from runs.source.changes import has_changed

_SAMPLED = 9  # checkpoints, for the cost of a usual fork


@dataclass(frozen=True)
class Plan:
    run: Run
    check: Any = None
    budget: Budget = field(default_factory=Budget)
    unrecorded: Any = None
    changes: forks.ForkChanges = field(default_factory=forks.ForkChanges)  # only who asks, the code and the secrets


@dataclass(frozen=True)
class Estimate:
    """What a search may take, if each fork makes the model calls that the run made from its checkpoint on."""

    points: points.Points
    code: str
    has_other_code: bool  # the forks would not run the code that the run did
    forks: int  # in a usual search
    usual: spending.Spending  # of all those
    dearest: spending.Spending  # of one fork from the first checkpoint
    verdict: spending.Spending  # the part of each that is for a model's answer to the check


def estimate(plan: Plan) -> Estimate:
    run = plan.run
    if not run.has_ended:
        raise WrongMomentError(f"This run is {run.status}. Only one that has finished or failed has a deciding step.")
    if run.status == Status.CANCELLED:
        raise WrongMomentError("This run was stopped before it came to an end, so no step decided how it ended.")
    forks.check_trust(run)
    # With the recorded code, an edit that is made while the search goes on does not reach its forks either.
    code = code_choice.chosen(run, plan.changes.code or (code_choice.RECORDED if kept_source.spans(run) else None))
    has_other_code = code == code_choice.TODAY and has_changed(run, agents.known(run.agent))
    found = points.of(run, can_end_decide=not has_other_code)
    deciding = [it for it in found.points if it.weight] or found.points
    usual = ceil(4 + 3.7 * log2(len(deciding)))  # close to the median of simulated searches
    is_asked = isinstance(plan.check, dict) and "question" in plan.check
    verdict = comparisons.cost_of_a_verdict(run, plan.check) if is_asked else spending.Spending()
    sampled = deciding[:: ceil(len(deciding) / _SAMPLED)]
    costs = [new_experiments.cost_of_a_fork(run, it.checkpoint) + verdict for it in sampled]
    total = sum(islice(cycle(costs), usual), spending.Spending())
    return Estimate(found, code, has_other_code, usual, total, costs[0], verdict)


def start(plan: Plan) -> Experiment:
    run, planned = plan.run, estimate(plan)
    if planned.dearest.dollars > plan.budget.dollars:
        raise InvalidError(
            f"One fork from the start may cost ${planned.dearest.dollars:.2g}, which is more than the whole budget."
        )
    agents.forkable(run.agent)
    rules = tool_rules.checked(plan.unrecorded, [run])
    condition = outcome_check.accepted(run, plan.check, despite_error=True)
    if run.status == Status.FINISHED:
        _check_is_missed(run, condition)
    details = {
        **asdict(planned.points),
        "budget": asdict(plan.budget),
        "head": run.head,
        "has_other_code": planned.has_other_code,
        "verdict_dollars": planned.verdict.dollars,
    }
    variant = Variant(tool_rules.applied(replace(plan.changes, code=planned.code), rules))
    first = planned.points.points[0].checkpoint
    return new_experiments.store(
        Experiment.BISECT, run, first, [variant], [], condition=condition, details=details, takes_turns=True
    )


def _check_is_missed(run: Run, condition: Any) -> None:
    found = outcome_check.now(run, condition)
    if found.outcome == outcome_check.ERROR:
        raise InvalidError(f"Nothing was started, since the check gives an error on this run. {found.detail}")
    if found.outcome == "passed":
        remedy = f"Give one that only a good run passes. {found.detail}".strip()
        raise InvalidError(f"This run passes the check, so no step spoilt it. {remedy}")
