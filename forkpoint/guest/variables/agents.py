"""The groups of variables that an agent uses. Those of modules are shared by all agents that use the same ones."""

from __future__ import annotations

import sys
import weakref
from typing import Any

from forkpoint.guest.variables.groups import Group, Mirror
from forkpoint.guest.variables.origins import Origin, Origins
from forkpoint.guest.variables.present_values import ABSENT
from forkpoint.rebuilding import agent_parts, constructions
from forkpoint.recording.variables import forms, namespaces, own_code, program_spaces
from forkpoint.recording.variables.discovery import Discovery
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.namespaces import Namespace
from forkpoint.recording.variables.program_spaces import ProgramSpaces
from forkpoint.recording.variables.reach import Reach
from forkpoint.recording.variables.watch import Variable

Used = list[tuple[Namespace, set[str]]]

_KEPT = "_forkpoint_variables"
_OF_MODULES: dict[frozenset[tuple[int, str]], Group] = {}
_OF_OTHERS: dict[int, dict[str, Any]] = {}  # by the anchor of an agent that has no place for it


class AgentVariables:
    """It is kept on what the agent was built from, and goes with that. A copy or a pickle does not have it."""

    def __init__(self, agent: Any) -> None:
        found, note = ProgramSpaces(agent), constructions.of(agent)
        self.reach, self.size = Reach(found.functions), agent_parts.size_of(agent)
        self.may_import = bool(found.unloaded)
        self._unloaded, self._modules = found.unloaded, len(sys.modules)
        self._origins, self.groups = (
            Origins(found.used, note.lines if note else {}, set(found.functions)),
            list[Group](),
        )
        self._other_names: dict[str, set[str]] = {}  # those under which code may reach a variable
        self._known: dict[frozenset[str], frozenset[str]] = {}
        of_modules = [it for it in found.used if type(it[0]) is namespaces.Globals]
        own = [it for it in found.used if it not in of_modules]
        shared, held = self._objects_in(of_modules), self._objects_in(own)
        if not shared.isdisjoint([*held, *found.by_identity]):
            own, of_modules = found.used, []
        if of_modules:
            if (
                key := frozenset((id(it.subject), name) for it, names in of_modules for name in names)
            ) not in _OF_MODULES:
                _OF_MODULES[key] = self._group(of_modules, _without_objects(found))
            self.groups.append(_OF_MODULES[key])
        if own:
            self.groups.append(self._group(own, found))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()

    def is_outdated(self) -> bool:
        """Whether the program has since imported one of its modules that the agent's code names."""
        if self._modules == len(sys.modules):
            return False
        if any(own_code.is_own_module(sys.modules.get(it)) for it in self._unloaded):
            return True
        self._modules = len(sys.modules)
        return False

    def widened(self, names: frozenset[str]) -> frozenset[str]:
        """With each variable whose object has one of these as an attribute."""
        if names not in self._known:
            self._known[names] = names | {name for name, others in self._other_names.items() if others & names}
        return self._known[names]

    def _group(self, used: Used, discovery: Discovery) -> Group:
        mirrors = [Mirror(space, names) for space, names in used]
        known: dict[Variable, Origin] = {}
        for space, names in used:
            values = program_spaces.values_in(space, names)
            known |= {(space.name, it): self._origins.of(space, it, values.get(it, ABSENT)) for it in sorted(names)}
        return Group(mirrors, known, discovery)

    def _objects_in(self, used: Used) -> set[int]:
        found = set[int]()
        for space, names in used:
            for name, value in program_spaces.values_in(space, names).items():
                if (form := forms.of(value)) is Form.RECORD:
                    self._other_names.setdefault(name, set()).update(forms.attributes(value))
                if form not in (Form.FIXED, Form.FOREIGN):
                    image = Image.if_small(value, ())
                    parts = [it for _, values in image.pages for it in values] if image else [value]
                    found.update(id(it) for it in parts if not isinstance(it, (tuple, frozenset)))
        return found


def of(agent: Any) -> AgentVariables:
    place = _place_for(agent)
    known = place.get(_KEPT)
    if known is None or known.size != agent_parts.size_of(agent) or known.is_outdated():
        known = place[_KEPT] = AgentVariables(agent)
    return known


def _place_for(agent: Any) -> dict[str, Any]:
    if holder := constructions.arguments_of(agent) or getattr(agent, "builder", None):
        return vars(holder)
    if (key := id(anchor := agent_parts.anchor_of(agent))) not in _OF_OTHERS:
        _OF_OTHERS[key] = {}
        weakref.finalize(anchor, _OF_OTHERS.pop, key, None).atexit = False
    return _OF_OTHERS[key]


def _without_objects(found: ProgramSpaces) -> Discovery:
    """For a group that outlasts the agent."""
    plain = Discovery()
    for name, functions in found.functions.items():
        plain.functions[name] = [it for it in functions if "<locals>" not in it.__qualname__]
    return plain
