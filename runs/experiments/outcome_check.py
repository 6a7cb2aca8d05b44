"""Tries an experiment's check on a finished run."""

from __future__ import annotations

import functools
from contextlib import ExitStack
from typing import Any

from forkpoint.errors import InvalidError, nearest
from forkpoint.expressions import expression, named_parts
from forkpoint.expressions.expression import Expression, TooCostlyError
from forkpoint.store import call_rules, outcomes
from forkpoint.text import printable
from forkpoint.values.stored_value import Value
from runs.actions.secret_sealer import Sealer
from runs.experiments.results import STARTED
from runs.models import Call, Experiment, Run, Status, Trial
from runs.queries import runs, timeline, values

ERROR = "check_error"


def judge(experiment: Experiment, ended: list[Run]) -> None:
    """Gives the trials of these forks their outcomes."""
    with ExitStack() as stack:
        compiled = functools.cache(lambda text: stack.enter_context(Expression(text, outcomes.VARIABLES)))
        for run in ended:
            assert run.trial
            check = run.trial.condition or experiment.condition
            found, detail = outcome(run, compiled(check)) if check and run.status == Status.FINISHED else _ending(run)
            Trial.objects.filter(pk=run.trial.pk, outcome=STARTED).update(outcome=found, detail=printable(detail))


def _ending(run: Run) -> tuple[str, str]:
    for found, start in (("stopped", call_rules.STOPPED), ("unanswered", call_rules.UNANSWERED)):
        if run.status == Status.CANCELLED and run.note.startswith(start):
            return found, run.note.removeprefix(start)
    return run.status, run.error or ""


def outcome(run: Run, check: Expression) -> tuple[str, str]:
    """One of passed, missed and check_error, with the reason for the last."""
    state = timeline.checkpoints(run).filter(namespace="").values_list("state", flat=True).last()
    case: dict[str, Any] = {
        name: values.read(cell) if cell else None for name, cell in {"output": run.output, "state": state}.items()
    }
    case["calls"] = _calls(run) if "calls" in check.need.keys else []
    try:
        verdict = check.test(case)
    except TooCostlyError as error:
        return ERROR, str(error)
    if (key := verdict.missing) is not None:
        named = [(value, need) for name, need in check.need.keys.items() if isinstance(value := case[name], Value)]
        known = [it for value, need in named for it in named_parts.keys_beside(value, need) if it != key]
        hint = nearest(key, list(dict.fromkeys(known))) if known and check.need.names(key) else ""
        return ERROR, printable(f"The check names {key}, which is not there. {hint}".strip())
    if verdict.error:
        return ERROR, printable(f"The check failed: {verdict.error}.")
    return "passed" if verdict.is_true else "missed", ""


def _calls(run: Run) -> list[dict[str, Any]]:
    """With those that it inherits, and those that a reused call had made when it was recorded."""
    found, read = [], functools.partial(values.read, cells=values.reader())
    for call in timeline.all_calls(run).order_by("id"):
        found.append(call)
        around = [call.original] if call.source == "recorded" and call.kind == "tool" else []
        while around and (inner := list(Call.objects.filter(run__family=run.family, within__in=around).order_by("id"))):
            found, around = found + inner, [it.pk for it in inner]
    return [outcomes.call_as_json(it, read) for it in found]


def accepted(run: Run, text: object, despite_error: bool) -> str:
    """The text, if it gives true or false on this run or, if that has not finished, on a relative that has."""
    with expression.turn(), Expression(text, outcomes.VARIABLES) as check:
        finished = runs.visible().filter(family=run.family, status=Status.FINISHED)
        sample = run if run.status == Status.FINISHED else finished.first()
        if sample and not despite_error:
            result, reason = outcome(sample, check)
            if result == ERROR:
                raise InvalidError(
                    f"Nothing was started, since the check gives an error on {'this' if sample is run else 'a related'}"
                    f" run. {reason} If only the edit brings that value, test for it first with has(…), or start"
                    " anyway (despite_error)."
                )
        return Sealer(run.agent, run).mask(check.text)
