"""Tries an experiment's check on a finished run."""

from __future__ import annotations

from forkpoint.errors import InvalidError, nearest
from forkpoint.expressions import expression, named_parts
from forkpoint.expressions.expression import Expression, TooCostlyError
from forkpoint.text import printable
from runs.models import Run, Status
from runs.queries import runs, timeline, values

VARIABLES = ("output", "state")
ERROR = "check_error"


def outcome(run: Run, check: Expression) -> tuple[str, str]:
    """One of passed, missed and check_error, with the reason for the last."""
    state = timeline.checkpoints(run).filter(namespace="").values_list("state", flat=True).last()
    case = {name: values.read(cell) if cell else None for name, cell in {"output": run.output, "state": state}.items()}
    try:
        verdict = check.test(case)
    except TooCostlyError as error:
        return ERROR, str(error)
    if (key := verdict.missing) is not None:
        named = [(value, need) for name, need in check.need.keys.items() if (value := case[name])]
        known = [it for value, need in named for it in named_parts.keys_beside(value, need) if it != key]
        hint = nearest(key, list(dict.fromkeys(known))) if known and check.need.names(key) else ""
        return ERROR, printable(f"The check names {key}, which is not there. {hint}".strip())
    if verdict.error:
        return ERROR, printable(f"The check failed: {verdict.error}.")
    return "passed" if verdict.is_true else "missed", ""


def accepted(run: Run, text: object, despite_error: bool) -> str:
    """The text, if it gives true or false on this run or, if that has not finished, on a relative that has."""
    with expression.turn(), Expression(text, VARIABLES) as check:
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
        return check.text
