from __future__ import annotations

from typing import Any

import jsonschema
from django.utils import timezone
from referencing import Registry

from runs.actions import steering
from runs.actions.locking import locked
from runs.engine.errors import InvalidError, WrongMomentError
from runs.models import Approval


def respond(approval: Approval, answer: Any) -> Approval:
    """The run goes on when it has no question left open, so no node reruns only to ask again."""
    with locked(approval.run, "be answered") as run:
        approval.refresh_from_db()
        if approval.status != "pending":
            reason = "has been answered" if approval.status == "decided" else f"was withdrawn: its run is {run.status}"
            raise WrongMomentError(f"This question {reason}. To answer differently, fork the run.")
        _check_answer(approval.schema, answer)
        approval.status, approval.decision, approval.answer = "decided", "respond", answer
        approval.decided_at = timezone.now()
        approval.save()
        if not Approval.objects.filter(run=run, status="pending").exists():
            steering.go_on(run)
    return approval


def _check_answer(schema: Any, answer: Any) -> None:
    if not isinstance(schema, dict):
        return
    try:
        # An empty registry, so that a `$ref` in the agent's schema is never fetched.
        errors = list(jsonschema.Draft202012Validator(schema, registry=Registry()).iter_errors(answer))
    except Exception:  # the schema itself is at fault, so the graph must be the judge
        return
    if error := jsonschema.exceptions.best_match(errors):
        raise InvalidError(f"The answer does not fit the question's schema, at {error.json_path}: {error.message}.")
