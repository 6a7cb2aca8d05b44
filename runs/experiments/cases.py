"""What a check is shown of a run that has ended."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

from forkpoint.masking import sealed_text
from forkpoint.store import checks
from forkpoint.values.stored_value import Value
from runs.models import Call, Run
from runs.queries import timeline, values


def of(run: Run, original: Run, names: Collection[str]) -> dict[str, Any]:
    """The variables with these names. `output` and `state` are not read yet."""
    makers: dict[str, Callable[[], Any]] = {
        "output": lambda: values.read(run.output) if run.output else None,
        "state": lambda: _state(run),
        "calls": lambda: _calls(run),
        "inputs": lambda: [
            sealed_text.shown(it.json()) for it in (values.read(run.input), *timeline.turns_from(run, 0))
        ],
        "original": lambda: _as_json(of(original, original, set(checks.VARIABLES) - {"original"})),
    }
    return {name: makers[name]() for name in checks.VARIABLES if name in names}


def whole(run: Run, original: Run) -> dict[str, Any]:
    return _as_json(of(run, original, checks.VARIABLES))


def _as_json(case: dict[str, Any]) -> dict[str, Any]:
    return {name: it.json() if isinstance(it, Value) else it for name, it in case.items()}


def _state(run: Run) -> Value | None:
    cell = timeline.checkpoints(run).filter(namespace="").values_list("state", flat=True).last()
    return values.read(cell) if cell else None


def _calls(run: Run) -> list[dict[str, Any]]:
    """With those that it inherits, and those that a reused call had made when it was recorded."""
    found, read = [], functools.partial(values.read, cells=values.reader())
    related = Call.objects.filter(
        run__in=list(Run.objects.filter(family=run.family).values_list("id", flat=True))
    ).order_by("id")
    for call in timeline.all_calls(run).order_by("id"):
        found.append(call)
        around = [call.original] if call.source == "recorded" and call.kind == "tool" else []
        while around and (inner := list(related.filter(within__in=around))):
            found, around = found + inner, [it.pk for it in inner]
    return [checks.call_as_json(it, read) for it in found]
