"""Tries a check on a finished run: an expression here, and a function or a question in an agent process."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from django.db import transaction

from forkpoint.errors import InvalidError, nearest
from forkpoint.expressions import expression, named_parts
from forkpoint.expressions.expression import Expression, TooCostlyError
from forkpoint.hosting import orders
from forkpoint.store import checks
from forkpoint.store.checks import Check, Judging, Verdict
from forkpoint.text import printable
from forkpoint.values.stored_value import Value
from runs.actions import forks, recipes
from runs.actions.secret_sealer import Sealer
from runs.experiments import cases
from runs.models import Run, Status
from runs.queries import runs, timeline

ERROR = "check_error"


@dataclass(frozen=True)
class Judgement:
    outcome: str  # passed, missed or ERROR
    detail: str = ""  # the reason, if there is one
    judged_by: dict[str, Any] | None = None

    @classmethod
    def of(cls, answer: dict[str, Any]) -> Judgement:
        """From an agent process's answer to `order_for`."""
        verdict = Verdict(**answer)
        outcome = ERROR if verdict.is_true is None else "passed" if verdict.is_true else "missed"
        return cls(outcome, printable(verdict.reason), verdict.model)


def accepted(run: Run, given: object, despite_error: bool) -> Check:
    """The check as it is to be stored, if it gives true or false on this run, or else on a finished relative.

    A question is not asked yet. It gets the name of its model, so that one model judges every fork.
    """
    check, sealer = checks.checked(given), Sealer(run.agent, run)
    if isinstance(check, dict):
        model = forks.ask(order_for(run, check, None))["model"]["name"]
        return {**check, "question": sealer.mask(check["question"]), "model": model}
    finished = runs.visible().filter(family=run.family, status=Status.FINISHED)
    sample = None if despite_error else run if run.status == Status.FINISHED else finished.first()
    if sample is None and checks.kind_of(check) == "function":
        forks.ask(order_for(run, check, None))
    elif sample is None:
        expression.check(check, checks.VARIABLES)
    elif (found := now(sample, check)).outcome == ERROR:
        raise InvalidError(
            f"Nothing was started, since the check gives an error on {'this' if sample is run else 'a related'} run."
            f" {found.detail} If only the edit brings that value, test for it first"
            f"{' with has(…)' * (checks.kind_of(check) == 'expression')}, or start anyway (despite_error)."
        )
    return sealer.mask(check)


def now(run: Run, check: Check) -> Judgement:
    """Of a run that is its own original. It waits for the answer, so it is for a request and not for the scheduler."""
    if checks.kind_of(check) != "expression":
        return Judgement.of(forks.ask(order_for(run, check, cases.whole(run, run))))
    with expression.turn(), Expression(check, checks.VARIABLES) as compiled:
        return of_expression(run, run, compiled)


def of_expression(run: Run, original: Run, check: Expression) -> Judgement:
    case = cases.of(run, original, check.need.keys)
    try:
        verdict = check.test(case)
    except TooCostlyError as error:
        return Judgement(ERROR, str(error))
    if (key := verdict.missing) is not None:
        named = [(value, need) for name, need in check.need.keys.items() if isinstance(value := case[name], Value)]
        known = [it for value, need in named for it in named_parts.keys_beside(value, need) if it != key]
        hint = nearest(key, list(dict.fromkeys(known))) if known and check.need.names(key) else ""
        return Judgement(ERROR, printable(f"The check names {key}, which is not there. {hint}".strip()))
    if verdict.error:
        return Judgement(ERROR, printable(f"The check failed: {verdict.error}."))
    return Judgement("passed" if verdict.is_true else "missed")


def models_of(run: Run) -> list[list[str]]:
    return checks.models_in(timeline.all_calls(run).only("kind", "name", "provider"))


@transaction.atomic
def order_for(original: Run, check: Check, case: dict[str, Any] | None) -> orders.Judge:
    """It is tried on today's code and with the original's settings, so that no variant has a judge of its own."""
    forks.check_trust(original)
    judging = vars(Judging(check, case, models_of(original)))
    return orders.Judge(agent=original.agent, run=str(original.id), recipe=recipes.for_fork(original), judging=judging)
