"""The three kinds of check that an experiment and a behaviour test have, as they are stored.

CEL         "output.total > 100"
function    "checks.py:is_polite"
question    {"question": "Is the reply polite?", "model": NAME, "provider": NAME, "original": true}
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Literal

from forkpoint.errors import InvalidError, nearest
from forkpoint.store.calls import WIRE, CallKind
from forkpoint.text import printable
from forkpoint.values.stored_value import Value

Check = str | dict[str, Any]

VARIABLES = ("output", "state", "calls", "inputs", "original")
SECONDS = 60  # for a function or a model to give its verdict
TOO_SLOW = f"The check gave no verdict within {SECONDS} s, and was stopped."
LONGEST_QUESTION = 4000
LONGEST_PART = 24_000  # characters that a model is shown, of each of the inputs, the calls and the output
_FUNCTION = re.compile(r"[\w./ -]+\.py:\w+")
_QUESTION_FIELDS = ("question", "model", "provider", "original")
_KINDS = 'A check is a CEL expression, a function as in "checks.py:is_polite", or {"question": "Is the reply polite?"}.'


@dataclass(frozen=True)
class Judging:
    """What an agent's process needs in order to try a function or a question."""

    check: Check
    case: dict[str, Any] | None  # the `VARIABLES` as JSON. With none, it only finds the function or the model
    used: list[list[str]]  # the name and the provider of each model that the run asked, the most used first


@dataclass(frozen=True)
class Verdict:
    is_true: bool | None  # None if the check could not say
    reason: str = ""
    model: dict[str, Any] | None = None  # the `name`, `provider` and `tokens` of the one that was asked


def kind_of(check: object) -> Literal["expression", "function", "question"]:
    if isinstance(check, dict):
        return "question"
    return "function" if isinstance(check, str) and _FUNCTION.fullmatch(check) else "expression"


def checked(check: Any) -> Check:
    """It leaves an expression for `Expression` to read."""
    if isinstance(check, dict) and list(check) == ["function"]:
        check = check["function"]
        if kind_of(check) != "function":
            raise InvalidError("Name a function by its file, from the agent's folder, as in checks.py:is_polite.")
    if isinstance(check, dict):
        return _question(check)
    if not isinstance(check, str):
        raise InvalidError(_KINDS)
    if kind_of(check) == "function" and (check.startswith("/") or ".." in PurePosixPath(check).parts):
        raise InvalidError(
            f"{check} is outside the agent's folder. Give its path from there, as in checks.py:is_polite."
        )
    return check


def text_of(check: Check) -> str:
    return check if isinstance(check, str) else str(check["question"])


def models_in(calls: Iterable[Any]) -> list[list[str]]:
    """The `used` of a run with these calls."""
    asked = [(it.name, it.provider) for it in calls if CallKind(it.kind) is CallKind.MODEL]
    return [list(it) for it in sorted(dict.fromkeys(asked), key=asked.count, reverse=True)]


def call_as_json(call: Any, read: Callable[[str], Value]) -> dict[str, Any]:
    """A call's record or row, as one of `calls`. `read` opens a cell."""
    kind, result = CallKind(call.kind), read(call.result or "null").json()
    return {
        **{name: getattr(call, name) for name in ("name", "node", "status")},
        "kind": kind.value,
        "args": {} if kind.policy.is_prompt else read(call.request).json(),
        "result": {key: it for key, it in result.items() if key != WIRE} if isinstance(result, dict) else result,
    }


def _question(check: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in check.items() if value is not None}
    for key in given.keys() - set(_QUESTION_FIELDS):
        raise InvalidError(f"A check has no {printable(key)[:80]!r}. {nearest(key, _QUESTION_FIELDS)} {_KINDS}")
    question = given.get("question")
    if not (isinstance(question, str) and question.strip() and len(question) <= LONGEST_QUESTION):
        raise InvalidError(f"A question is text of 1 to {LONGEST_QUESTION:,} characters, which yes or no can answer.")
    for key in given.keys() & {"model", "provider"}:
        if not (isinstance(given[key], str) and given[key].isprintable() and 0 < len(given[key]) <= 300):
            raise InvalidError(f"The {key} of a question is a name.")
    if "provider" in given and "model" not in given:
        raise InvalidError("A question with a provider needs a model too.")
    if not isinstance(given.get("original", False), bool):
        raise InvalidError("The `original` of a question is true or false.")
    return {**given, "question": printable(question.strip())}
