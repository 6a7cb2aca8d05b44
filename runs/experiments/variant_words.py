"""What a variant changes, in words."""

from __future__ import annotations

import json
from typing import Any

from forkpoint.masking import sealed_text
from forkpoint.overrides import override
from forkpoint.text import one_line, printable
from runs.actions.forks import ForkChanges
from runs.experiments.new_experiments import Variant
from runs.models import Run

UNEDITED = "unedited"
_CODE = {"recorded": "recorded code", "today": "today's code"}


def name(run: Run, variant: Variant) -> str:
    return variant.name or one_line(", ".join(changes(run, variant.changes)), 80) or UNEDITED


def changes(run: Run, given: ForkChanges) -> list[str]:
    found = [_edit(it, given.call) for it in sealed_text.shown(given.edits)]
    found += ["another reply"] if given.reply else []
    found += map(override.words, given.overrides or ())
    for part in ("context", "config"):
        new, old = (sealed_text.hide_settings(getattr(it, part)) for it in (given, run))
        found += _settings(part, new, old, given.inherits)
    found += ["routed again"] if given.reroute else []
    return [printable(it) for it in (*found, *([_CODE[given.code]] if given.code else []))]


def _edit(operation: dict[str, Any], call: int | None) -> str:
    path = ("a call's result " if call else "") + operation["path"]
    return (
        f"{path} → {_short(operation['value'])}"
        if operation["op"] in ("add", "replace")
        else f"{operation['op']} {path}"
    )


def _settings(name: str, new: Any, old: Any, inherits: bool) -> list[str]:
    """Those that differ from the run's."""
    if new == old or (new in (None, {}) and (inherits or old in (None, {}))):
        return []
    if not isinstance(new, dict):
        return [f"without {name}" if new is None else f"{name}: {_short(new)}"]
    old = old if isinstance(old, dict) else {}
    keys = new if inherits else {**old, **new}
    return [it for key in keys for it in _settings(key, new.get(key), old.get(key), inherits)]


def _short(value: Any) -> str:
    return one_line(json.dumps(value, ensure_ascii=False), 60)
