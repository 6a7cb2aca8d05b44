"""Holds one thing for a person, in the thread that was about to do it."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..edits.building import Builder
from ..edits.parts import MisfitError
from ..errors import EditError
from ..recording.activity import Activity, Task
from ..recording.database import Database
from ..text import storable
from ..values.blobs import digest
from .asks import Ask, Verdict
from .desk import Desk


def rebuilt(database: Database, old: Any, data: Any) -> Any:
    """An edit as real objects. What was left as it was shown is the very object."""
    return Builder(old, database.look).build(data, Any, old)


class Holds:
    def __init__(self, database: Database, activity: Activity, desk: Desk) -> None:
        self._database, self._activity, self._desk = database, activity, desk

    def key(self, task: Task, name: str, identity: Any) -> str:
        """Names something within its task: exactly what it asks, and how often that was asked before."""
        asked = json.dumps(identity, sort_keys=True)
        return self._activity.numbered(task, f"{storable(name)} {digest(asked.encode())}")

    def ask(self, task: Task, ask: Ask, key: str = "", apply: Callable[[Any], Any] | None = None) -> Verdict:
        """Unless it is a response, the verdict's value is what to go on with. `apply` makes that from an edit."""
        key = key or self.key(task, ask.tool or "", [ask.kind, self._database.look(ask.value)])
        for attempt in itertools.count():
            (verdict,) = self._desk.decide(task, f"{key}, {ask.kind} {attempt}", [ask])
            if verdict.decision != "edit":
                return verdict if verdict.decision == "respond" else replace(verdict, value=ask.value)
            try:
                edited = apply(verdict.value) if apply else rebuilt(self._database, ask.value, verdict.value)
            except (MisfitError, EditError) as error:
                ask = replace(ask, description=f"The last edit could not be used, and nothing ran. {error}")
            else:
                return replace(verdict, value=edited)
        raise AssertionError
