"""A check that is a Python function in the project."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from forkpoint.errors import InvalidError, nearest
from forkpoint.hosting.loading import project_import
from forkpoint.hosting.loading.target import Target
from forkpoint.integrations.loaded_agent import AsyncRunner
from forkpoint.recording import tracebacks
from forkpoint.store.checks import VARIABLES, Verdict


def load(target: Target, named: str) -> Callable[..., Any]:
    file, _, name = named.rpartition(":")
    source = os.path.abspath(os.path.join(target.root, file))
    if not os.path.isfile(source):
        raise InvalidError(f"The check names {file}, and there is no such file in {target.root}.")
    try:
        module = project_import.import_beside(replace(target, source=source, is_file=True, attribute=name))
    except (Exception, SystemExit) as error:
        raise InvalidError(f"The check's file {file} does not load. {tracebacks.summary_of(error)}") from error
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        others = [key for key, it in vars(module).items() if inspect.isfunction(it)]
        raise InvalidError(f"{file} has no function {name!r}. {nearest(name, others)}".strip())
    for parameter in inspect.signature(function).parameters.values():
        is_needed = parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
        if is_needed and parameter.name not in VARIABLES:
            raise InvalidError(
                f"{name} takes {parameter.name!r}. A check gets its arguments by name, from: {', '.join(VARIABLES)}."
            )
    return function


def call(function: Callable[..., Any], case: dict[str, Any], runner: AsyncRunner) -> Verdict:
    """It returns true or false, perhaps with a reason. A failed `assert` counts as false."""
    parameters = inspect.signature(function).parameters
    takes_all = any(it.kind is it.VAR_KEYWORD for it in parameters.values())
    try:
        result = function(**{name: value for name, value in case.items() if takes_all or name in parameters})
        result = runner.run(result) if inspect.isawaitable(result) else result
    except AssertionError as error:
        return Verdict(False, str(error) or "An assert failed.")
    except (Exception, SystemExit) as error:
        return Verdict(None, f"The check raised {tracebacks.summary_of(error)}")
    answer, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
    if type(answer).__name__ not in ("bool", "bool_"):  # NumPy has its own
        return Verdict(None, f"The check returned {type(answer).__name__}, and not True or False.")
    return Verdict(bool(answer), str(reason or ""))
