"""Finds the module attribute that holds an agent."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

from forkpoint.rebuilding import clients, sources, statements
from forkpoint.rebuilding.agent_parts import anchor_of, is_agent
from forkpoint.rebuilding.constructions import Construction
from forkpoint.rebuilding.program import Program
from forkpoint.rebuilding.sources import Names


@dataclass(frozen=True)
class Attribute:
    names: Names
    name: str  # dotted, for one of a module's object
    value: Any  # the agent, or the graph that the agent is a copy of


def find(subject: Any, note: Construction | None, seen: Program) -> Attribute | None:
    """Only one that loading the module gives again. For a script, `seen` is told where to stop."""
    held = [Attribute(names, name, subject) for names, name in seen.holders(subject)]
    for found in (*held, *_related(subject, note, seen)):
        name, names = found.name.partition(".")[0], found.names
        if seen.is_script(names):
            if seen.stop_after(names, name):
                return found
        elif name in seen.plan(names).own:
            return found
    return None


def _related(subject: Any, note: Construction | None, seen: Program) -> list[Attribute]:
    """The globals that the subject is a copy of, and the attributes of those that were being made as it was built."""
    anchor, found = anchor_of(subject), []
    for names in seen.running_modules() if note else seen.modules():
        file = str(sources.file_of(names))
        made = statements.bound_at(sources.known(file), note.lines[file]) if note else []
        for name, value in list(names.items()) if made or not note else ():
            if is_agent(type(value)) and anchor_of(value) is anchor:
                found.append(Attribute(names, name, value))
            elif name in made and clients.is_users(type(value)):
                parts = list(getattr(value, "__dict__", {}).items())
                found += [
                    Attribute(names, f"{name}.{key}", it)
                    for key, it in parts
                    if is_agent(type(it)) and anchor_of(it) is anchor
                ]
    return found


def name_in_notebook(subject: Any) -> str | None:
    names, anchor = sources.names_of(sys.modules.get("__main__")), anchor_of(subject)
    held = (name for name, it in list(names.items()) if is_agent(type(it)) and anchor_of(it) is anchor)
    return next((name for name in held if not name.startswith("_")), None)
