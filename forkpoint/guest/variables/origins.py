"""What is known of a variable's value as a fork's import will leave it."""

from __future__ import annotations

import ast
import functools
import inspect
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from forkpoint.guest.variables import mutations
from forkpoint.guest.variables.mutations import Mutations
from forkpoint.rebuilding import sources
from forkpoint.rebuilding.program import MAIN, Program
from forkpoint.rebuilding.sources import Source
from forkpoint.rebuilding.statements import Plan
from forkpoint.recording.variables import forms, namespaces, program_spaces
from forkpoint.recording.variables.edits import Path
from forkpoint.recording.variables.forms import Form
from forkpoint.recording.variables.images import MOST_SMALL_PARTS, Image
from forkpoint.recording.variables.namespaces import Namespace

DEEPEST = 4  # objects within objects, whose attributes are judged one by one
_UNKNOWN = object()
_EMPTY = {"list()": list, "dict()": dict, "set()": set}


@dataclass
class Origin:
    """The value when it was first seen, and the parts of it that the program may have changed before."""

    identity: int
    image: Image | None = None  # None if that would keep alive what the program may want closed
    assigned: list[Path] = field(default_factory=list)  # keys from the variable. With none, it is the variable itself
    changed: list[Path] = field(default_factory=list)  # the same, of containers
    is_in_recipe: bool = False  # the rebuilding of the agent sets it, or says that it cannot
    is_too_large: bool = False
    may_change: bool = False
    is_named_by_others: bool = False
    is_shared: bool = False  # work that is not recorded was seen to change it during a run
    has_changed: bool = False  # since it was first seen


_OF_GLOBALS: dict[tuple[int, str], Origin] = {}


class Origins:
    """Those of one agent's variables. `lines` are those that built it, and `functions` name its code."""

    def __init__(self, used: list[tuple[Namespace, set[str]]], lines: dict[str, int], functions: set[str]) -> None:
        self._used, self._lines, self._functions = used, lines, functions

    def of(self, space: Namespace, name: str, value: Any) -> Origin:
        if type(space) is not namespaces.Globals:
            return self._new(space, name, value)
        if (key := (id(space.subject), name)) not in _OF_GLOBALS:
            _OF_GLOBALS[key] = self._new(space, name, value)
        return _OF_GLOBALS[key]

    @functools.cached_property
    def _program(self) -> Program:
        return Program(self._lines)

    @functools.cached_property
    def _modules(self) -> tuple[tuple[Source, Plan], ...]:
        modules = []
        for module in _mentioning(frozenset(name for _, names in self._used for name in names), len(sys.modules)):
            with suppress(OSError, SyntaxError):  # it has been edited since
                modules.append((sources.known(str(sources.file_of(module))), self._program.plan(module)))
        return tuple(modules)

    @functools.cached_property
    def _mutations(self) -> Mutations:
        return mutations.of(self._modules)

    @functools.cached_property
    def _named_by_others(self) -> set[str]:
        """By functions that are not the agent's, such as a server's other handlers."""
        codes = (
            code for source, _ in self._modules for _, code in source.codes if code.co_flags & inspect.CO_NEWLOCALS
        )
        return {
            name for it in codes if it.co_name not in self._functions and it.co_name[0] != "<" for name in it.co_names
        }

    def _new(self, space: Namespace, name: str, value: Any) -> Origin:
        found, origin, is_global = self._mutations, Origin(id(value)), type(space) is namespaces.Globals
        is_given = type(space) in (namespaces.Closure, namespaces.Function, namespaces.Partial)
        is_changed = name in found.changed or (is_given and name in found.given)
        assigned = found.nonlocals if type(space) is namespaces.Closure else found.attributes
        origin.assigned += [()] if name in (found.rebound if is_global else assigned) else []
        self._add_doubts(origin, value, (), is_changed)
        origin.may_change = bool(origin.assigned or origin.changed)
        origin.is_named_by_others = name in self._named_by_others
        most = program_spaces.MOST_PARTS if is_global or origin.may_change else MOST_SMALL_PARTS
        if program_spaces.is_too_large(value, most):
            origin.is_too_large = True
            return origin
        if is_global:
            self._judge_global(origin, space.subject, name, value)
        image = Image.of(value)
        origin.image = None if holds_resources(image) else image
        return origin

    def _add_doubts(self, origin: Origin, value: Any, keys: Path, is_changed: bool) -> None:
        if (form := forms.of(value)) is Form.RECORD and len(keys) < DEEPEST:
            for name, part in forms.attributes(value).items():
                if name in self._mutations.attributes and forms.of(part) is not Form.FOREIGN:
                    origin.assigned.append((*keys, name))
                else:
                    self._add_doubts(origin, part, (*keys, name), name in self._mutations.changed)
        elif form not in (Form.FIXED, Form.FOREIGN, Form.COMPONENT) and (is_changed or self._has_changed_item(value)):
            origin.changed.append(keys)

    def _has_changed_item(self, value: Any) -> bool:
        """An object in a list or a dict may have a method that changes it."""
        items = dict.values(value) if isinstance(value, dict) else value if type(value) in (list, tuple) else ()
        first = next(iter(items), None)
        names = forms.attributes(first).keys() if forms.of(first) is Form.RECORD else set()
        return not (names.isdisjoint(self._mutations.attributes) and names.isdisjoint(self._mutations.changed))

    def _judge_global(self, origin: Origin, names: dict[str, Any], name: str, value: Any) -> None:
        """A literal in the source says exactly what the import gave it."""
        literal, found = _UNKNOWN, self._mutations
        if not (file := sources.file_of(names)):
            return
        with suppress(OSError, SyntaxError, KeyError, ValueError, TypeError):
            plan = self._program.plan(names)
            origin.is_in_recipe = name in plan.late or name in plan.filled
            spelt = mutations.literals(sources.known(file), plan)[name]
            literal = _EMPTY[ast.unparse(spelt)]() if isinstance(spelt, ast.Call) else ast.literal_eval(spelt)
        if literal is _UNKNOWN or name in found.on_import:
            is_set_from_outside = name in found.attributes - found.on_import and forms.of(value) is Form.FIXED
            origin.assigned += [()] if is_set_from_outside else []
        elif _is_equal(literal, value):
            origin.assigned, origin.changed = [], []
        elif type(literal) is type(value) is dict and literal and () not in origin.assigned:
            origin.assigned, origin.changed = list(_differing(literal, value)), []
        elif type(literal) is type(value) and type(value) in (dict, list, set):
            origin.changed = [()]
        else:
            origin.assigned = [()]


def holds_resources(image: Image) -> bool:
    """Whether letting go of a part of it may close something."""
    kinds = {type(it) for _, values in image.pages for it in values}
    return any(hasattr(it, "__del__") for it in kinds) or not all(map(program_spaces.is_code, image.unopened.values()))


def are_in_source(texts: set[str]) -> bool:
    files = (str(it.__file__) for it in program_spaces.own_modules(len(sys.modules)))
    return not texts.difference(*(texts & _words_in(it) for it in files))


def _differing(literal: dict[Any, Any], value: dict[Any, Any]) -> Iterator[Path]:
    for key in {**literal, **value}:
        old, new = literal.get(key, _UNKNOWN), value.get(key, _UNKNOWN)
        if type(old) is type(new) is dict and old:
            yield from ((key, *keys) for keys in _differing(old, new))
        elif not _is_equal(old, new):
            yield (key,)


def _is_equal(literal: Any, value: Any) -> bool:
    """It runs no `__eq__` of the project's."""
    if type(literal) is not type(value):
        return False
    if type(literal) is dict:
        return len(literal) == len(value) and all(
            _is_equal(it, value.get(key, _UNKNOWN)) for key, it in literal.items()
        )
    if type(literal) in (list, tuple):
        return len(literal) == len(value) and all(map(_is_equal, literal, value))
    return bool(literal == value)


@functools.lru_cache(maxsize=64)
def _mentioning(names: frozenset[str], count: int) -> list[dict[str, Any]]:
    """The main script, and the modules that have one of these names. To parse the others would only take time."""
    modules = [vars(it) for it in program_spaces.own_modules(count) if sources.file_of(vars(it))]
    return [it for it in modules if it["__name__"] in MAIN or not names.isdisjoint(_words_in(it["__file__"]))]


@functools.lru_cache(maxsize=4096)
def _words_in(path: str) -> frozenset[str]:
    if not os.path.isfile(path):
        return frozenset()
    with open(path, encoding="utf-8", errors="replace") as file:
        return frozenset(re.findall(r"\w+", file.read()))
