"""Checks a decision against its approval, before anything is stored."""

from __future__ import annotations

import datetime
from dataclasses import dataclass
from typing import Any

import jsonschema
from referencing import Registry

from forkpoint.approvals.decisions import DECISIONS, REUSE
from forkpoint.errors import InvalidError, TooLargeError, nearest
from forkpoint.values.stored_value import same_json
from runs.models import Approval
from runs.queries import values

NO_VALUE: Any = object()
LONGEST_REASON = 10_000

# As lenient as Pydantic, which takes a time with no zone.
_FORMATS = jsonschema.FormatChecker(["date", "uuid", "email"])
for _name, _kind in (("date-time", datetime.datetime), ("time", datetime.time)):
    _FORMATS.checks(_name, ValueError)(lambda it, kind=_kind: not isinstance(it, str) or bool(kind.fromisoformat(it)))


class SchemaError(InvalidError):
    """A value does not fit the schema of its question or tool."""

    def __init__(self, message: str, violation: jsonschema.ValidationError) -> None:
        super().__init__(message)
        self.violation = violation


@dataclass(frozen=True)
class Choice:
    decision: str
    value: Any = NO_VALUE
    reason: str = ""
    always: bool = False  # with approve: run this tool in all of the agent's guarded forks


def check(approval: Approval, choice: Choice) -> None:
    decision, value = choice.decision, choice.value
    if approval.kind == "question" and (decision != "respond" or value is NO_VALUE):
        raise InvalidError('A question takes {"decision": "respond", "value": ANSWER}.')
    if decision not in (*DECISIONS, REUSE):
        raise InvalidError(f"{decision!r} is not a decision. {nearest(decision, approval.allows)}")
    if decision not in approval.allows:
        raise InvalidError(f"This approval does not take {decision}. Choose from {', '.join(approval.allows)}.")
    if choice.always and not (decision == "approve" and approval.can_be_allowed):
        raise InvalidError("always goes only with approve, for a tool call that a guarded fork asks about.")
    if len(choice.reason) > LONGEST_REASON:
        raise TooLargeError(f"A reason may have at most {LONGEST_REASON:,} characters.")
    if decision in ("approve", "reject", REUSE):
        if value is not NO_VALUE and value is not None:
            raise InvalidError(f"{decision} takes no value. To change something use edit; to say why, give a reason.")
    elif value is NO_VALUE:
        raise InvalidError(f"{decision} needs a value.")
    elif decision == "edit":
        _check_edit(approval, value)
    elif approval.kind == "node" and not isinstance(value, (dict, type(None))):
        raise InvalidError("A response for a node is the update that it would return: an object of state keys.")
    elif approval.kind == "question" and (error := _best(_errors(approval.schema, value))):
        raise SchemaError(
            f"The answer does not fit the question's schema, at {error.json_path}: {error.message}.", error
        )


def _check_edit(approval: Approval, new: Any) -> None:
    if approval.kind in ("code", "plan"):
        if not isinstance(new, str) or not new.strip():
            raise InvalidError(f"The edited {approval.kind} is text that is not empty.")
        return
    old = values.json_of(approval.value)
    if not isinstance(old, dict):
        return
    if not isinstance(new, dict):
        raise InvalidError("An edit is an object, with all the values by name.")
    if approval.kind != "node":
        _check_arguments(approval, old, new)


def _check_arguments(approval: Approval, old: dict[str, Any], new: dict[str, Any]) -> None:
    schema = approval.schema if isinstance(approval.schema, dict) else {}
    known = [*old, *(name for name in schema.get("properties") or () if name not in old)]
    for name in () if schema.get("additionalProperties") else new:
        if name not in known:
            raise InvalidError(
                f"{approval.tool} has no argument {name!r}. An edit holds only its arguments, and cannot change"
                f" which tool is called. {nearest(name, known)}"
            )
    # What the agent passed is not the person's to answer for, and an object is judged where it is built.
    exempt = {name for name in old.keys() & new.keys() if same_json(old[name], new[name]) or _is_object(old[name])}
    errors = [error for error in _errors(schema, new) if not (error.path and error.path[0] in exempt)]
    if error := _best(errors):
        place = ".".join(map(str, error.absolute_path))
        raise SchemaError(f"{place or 'The edit'} does not fit {approval.tool}: {error.message}.", error)


def _is_object(shown: Any) -> bool:
    return isinstance(shown, dict) and "$type" in shown


def _errors(schema: Any, value: Any) -> list[jsonschema.ValidationError]:
    if not isinstance(schema, dict):
        return []
    try:
        # An empty registry, so that a `$ref` in the agent's schema is never fetched.
        return list(
            jsonschema.Draft202012Validator(schema, registry=Registry(), format_checker=_FORMATS).iter_errors(value)
        )
    except Exception:  # the schema itself is at fault, so the agent must be the judge
        return []


def _best(errors: list[jsonschema.ValidationError]) -> jsonschema.ValidationError | None:
    return jsonschema.exceptions.best_match(errors)  # type: ignore[no-any-return]
