"""Which variables a piece of the project's code can reach, going by the names in its compiled code.

Changes are always observed. This only says when a large variable is worth a look, and which of several things that ran
at once made a change.
"""

from __future__ import annotations

import dis
import functools
import itertools
import types
from collections.abc import Iterable
from typing import Any

from forkpoint.recording.variables import discovery, namespaces, own_code

_STORES = ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
_SUMS = ("INPLACE_ADD", "INPLACE_SUBTRACT", "BINARY_ADD", "BINARY_SUBTRACT", "+", "+=", "-", "-=")
_BETWEEN = ("SWAP", "ROT_", "EXTENDED_ARG", "LOAD_FAST", "LOAD_CONST", "LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR")


class Reach:
    def __init__(self, functions: dict[str, list[types.FunctionType]]) -> None:
        self._functions = functions  # by a name that leads to them
        self._known: dict[object, frozenset[str]] = {}

    def forget(self) -> None:
        """Call it when more of the project has been imported."""
        self._known = {}

    def of_functions(self, functions: Iterable[types.FunctionType]) -> frozenset[str]:
        codes = tuple(it.__code__ for it in functions if own_code.is_own_function(it))
        if codes not in self._known:
            names, waiting = set[str](), list(codes)
            for code in waiting:
                for name in _names_in(code) - names:
                    names.add(name)
                    waiting += [it.__code__ for it in self._functions.get(name, ())]
            self._known[codes] = frozenset(names)
        return self._known[codes]

    def of_methods(self, names: Iterable[str]) -> frozenset[str]:
        return self.of_functions(it for name in names for it in self._functions.get(name, ()))

    def of_step(self, key: object, runnable: Any) -> frozenset[str]:
        """Less its tools, whose calls count by themselves."""
        if key not in self._known:
            parts = [it for it, _ in discovery.own_parts(runnable, "", {}, opens_tools=False)]
            self._known[key] = self.of_functions([*parts, *(it for part in parts for it in _methods(part))])
        return self._known[key]

    def beside(self, name: str) -> set[str]:
        """The names in each function that has this one."""
        return set().union(*(found for code in self._codes() if name in (found := _names_in(code))))

    def is_assigned(self, name: str) -> bool:
        """Whether any function but a constructor gives a value to something with that name."""
        codes = (it for outer in self._codes() for it in own_code.nested(outer) if it.co_name != "__init__")
        return any(name in _stored_by(it) for it in codes if name in it.co_names or name in it.co_freevars)

    def is_sum(self, variable: str, key: Any) -> bool:
        """Whether code that names the variable stores a sum under that key, as `+=` does."""
        for code in (it for outer in self._codes() for it in own_code.nested(outer) if variable in _names_in(it)):
            steps = [it for it in dis.get_instructions(code) if not it.opname.startswith(_BETWEEN)]
            for before, it in itertools.pairwise(steps):
                is_stored = (
                    it.argval == key if it.opname in _STORES else it.opname == "STORE_SUBSCR" and key != variable
                )
                if (before.argrepr or before.opname) in _SUMS and is_stored:
                    return True
        return False

    def _codes(self) -> set[types.CodeType]:
        return {it.__code__ for found in list(self._functions.values()) for it in found}


def _methods(part: Any) -> list[types.FunctionType]:
    return [] if type(part) is types.FunctionType else namespaces.methods_of(type(part))


def _names_in(code: types.CodeType) -> set[str]:
    """A parameter counts, since a default or a `partial` may hold its value."""
    inner = (name for it in own_code.nested(code) for name in it.co_names)
    return {*inner, *code.co_freevars, *code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}


@functools.cache
def _stored_by(code: types.CodeType) -> set[str]:
    return {it.argval for it in dis.get_instructions(code) if it.opname in _STORES}
