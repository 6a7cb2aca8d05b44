"""Which variables the program's source can change.

Changes are observed from an agent's first recorded call on. This only says which values may differ from the import's by
then. Those are stored whole, so a name too many only keeps an edit to that value from a fork.
"""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from forkpoint.rebuilding import statements
from forkpoint.rebuilding.sources import FUNCTIONS, Source, within
from forkpoint.rebuilding.statements import Plan

_OF_CONTAINERS = "append appendleft extend extendleft insert add update setdefault pop popleft popitem remove discard"
_OF_OTHERS = "clear sort reverse rotate subtract move_to_end difference_update intersection_update write seed fill"
_DRAWS = "random randint randrange choice choices sample shuffle uniform gauss normal integers getrandbits"
_METHODS = frozenset(f"{_OF_CONTAINERS} {_OF_OTHERS} {_DRAWS}".split())
_FUNCTIONS = frozenset({"next", "setattr", "delattr", "shuffle", "insort", "heappush", "heappop", "heapify"})
_VIEWS = frozenset({"enumerate", "zip", "reversed", "sorted", "iter", "next", "getattr", "vars", "min", "max"})
_CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")

Name = tuple[Any, str]  # the function whose local it is, or None, and the name itself


@dataclass
class Mutations:
    changed: set[str] = field(default_factory=set)  # in place: globals, attributes and the variables of closures
    given: set[str] = field(default_factory=set)  # parameters whose object is changed, inside or by the caller
    rebound: set[str] = field(default_factory=set)  # globals
    nonlocals: set[str] = field(default_factory=set)
    attributes: set[str] = field(default_factory=set)  # those that are assigned
    on_import: set[str] = field(default_factory=set)  # changed or assigned by code that a fork runs too


@functools.lru_cache(maxsize=64)
def of(modules: tuple[tuple[Source, Plan], ...]) -> Mutations:
    functions = [
        it for source, _ in modules for it in ast.walk(source.tree) if isinstance(it, (*FUNCTIONS, ast.Lambda))
    ]
    loading, running = list[list[ast.AST]](), list[list[ast.AST]]()
    for source, plan in modules:
        run = [it for it, _ in plan.steps]
        loading.append([node for it in run for node in _nodes(it)])
        loaded = set(loading[-1])  # a fork also runs the definitions under `if __name__ == "__main__"`
        running.append([node for it in source.tree.body for node in _nodes(it) if node not in loaded])
    early = _only_called(functions, loading, running)
    on_import = _Flow(functions, loading, [it for it in functions if it in early]).found
    assigned = {name for it in early for node in within(it) if isinstance(node, ast.Global) for name in node.names}
    found = _Flow(functions, running, [it for it in functions if it not in early]).found
    found.on_import = on_import.changed | on_import.attributes | assigned
    return found


@functools.lru_cache(maxsize=512)
def literals(source: Source, plan: Plan) -> dict[str, ast.expr]:
    """What each global is assigned, if the statements that a fork runs assign it once."""
    bound = [(name, it) for it, _ in plan.steps for name in statements.bound_by(it)]
    names = [name for name, _ in bound]
    return {
        name: it.value
        for name, it in bound
        if isinstance(it, (ast.Assign, ast.AnnAssign)) and it.value and names.count(name) == 1
        if all(isinstance(target, ast.Name) for target in getattr(it, "targets", ()))
    }


def _nodes(statement: ast.AST) -> list[ast.AST]:
    return list(getattr(statement, "decorator_list", ())) if isinstance(statement, FUNCTIONS) else _body(statement)


def _body(node: ast.AST) -> list[ast.AST]:
    return [node, *within(node)]


def _only_called(functions: list[Any], loading: list[list[ast.AST]], running: list[list[ast.AST]]) -> set[ast.AST]:
    """Constructors, and the functions that nothing names but a call on import or in a constructor."""
    early = {it for it in functions if getattr(it, "name", "") in _CONSTRUCTORS}
    nodes = [node for part in (*loading, *map(_body, early)) for node in part]
    decorators = [it for function in functions for it in getattr(function, "decorator_list", ())]
    called = {id(it) for it in (*decorators, *(node.func for node in nodes if isinstance(node, ast.Call)))}
    later = (node for part in (*running, *(_body(it) for it in functions if it not in early)) for node in part)
    names = {_last_name(it) for it in nodes if id(it) in called}
    names -= {_last_name(it) for it in (*later, *(node for node in nodes if id(node) not in called))}
    return early | {it for it in functions if getattr(it, "name", None) in names and not it.decorator_list}


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


class _Flow:
    """Follows a change back from the name that it is made under, through assignments, arguments and results."""

    def __init__(self, known: list[Any], top_levels: list[list[ast.AST]], functions: list[Any]) -> None:
        self.found = Mutations()
        self._functions: dict[str, list[Any]] = defaultdict(list)
        self._leads_to: dict[Name, set[Name]] = defaultdict(set)
        self._changed: dict[Name, int] = {}  # with the last line that changes it
        self._passed: list[tuple[Name, int, str]] = []  # an argument, its line and its parameter
        self._scope: Any = None
        self._locals: set[str] = set()
        for it in known:
            self._functions[getattr(it, "name", "")].append(it)
        for nodes in top_levels:
            self._read(None, nodes)
        for it in functions:
            self._read(it, list(within(it)))
        waiting = list(self._changed)
        for name in waiting:
            waiting += self._leads_to.pop(name, ())
        self.found.changed = {name for scope, name in waiting if scope is None}
        self.found.given = {name for scope, name in waiting if scope and name in _parameters(scope)}
        self.found.given |= {to for name, line, to in self._passed if self._changed.get(name, 0) > line}

    def _read(self, scope: Any, nodes: list[ast.AST]) -> None:
        declared = {name for it in nodes if isinstance(it, (ast.Global, ast.Nonlocal)) for name in it.names}
        stored = statements.names_in(nodes, ast.Store)
        self._scope, self._locals = scope, (stored | set(_parameters(scope))) - declared if scope else set()
        nonlocals = {name for it in nodes if isinstance(it, ast.Nonlocal) for name in it.names}
        self.found.rebound |= stored - self._locals - nonlocals
        self.found.nonlocals |= nonlocals
        for node in nodes:
            if isinstance(node, (ast.Subscript, ast.Attribute)) and not isinstance(node.ctx, ast.Load):
                self._change(node.value)
                self.found.attributes.add(_last_name(node))
            elif isinstance(node, ast.AugAssign):
                self._change(node.target)
            elif isinstance(node, ast.Call):
                self._call(node)
            elif isinstance(node, ast.Return) and node.value:
                self._leads_to[None, scope.name].update(self._names(node.value))
            elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.NamedExpr, ast.For, ast.comprehension)):
                self._assign(node)

    def _assign(self, node: Any) -> None:
        value = getattr(node, "value", None) or getattr(node, "iter", None)
        for target in getattr(node, "targets", None) or [node.target]:
            for it in getattr(target, "elts", [target]):
                if value and isinstance(it, (ast.Name, ast.Attribute)):
                    self._leads_to[next(self._names(it))].update(self._names(value))

    def _call(self, call: ast.Call) -> None:
        name = _last_name(call.func)
        if isinstance(call.func, ast.Attribute) and name in _METHODS:
            self._change(call.func.value)
        if name in _FUNCTIONS and call.args:
            self._change(call.args[0])
        for function in self._functions.get(name, ()) if name else ():
            parameters = [it for it in _parameters(function) if it not in ("self", "cls")]
            for parameter, value in (
                *zip(parameters, call.args, strict=False),
                *((it.arg, it.value) for it in call.keywords),
            ):
                self._leads_to[function, str(parameter)].update(names := list(self._names(value)))
                self._passed += [(it, call.lineno, str(parameter)) for it in names]

    def _change(self, node: ast.expr) -> None:
        for name in self._names(node):
            self._changed[name] = max(node.lineno, self._changed.get(name, 0))

    def _names(self, node: ast.AST) -> Iterator[Name]:
        """Those that lead to the object, the nearest first."""
        inner: list[Any] = []
        if isinstance(node, ast.Name):
            yield self._scope if node.id in self._locals else None, node.id
        elif isinstance(node, ast.Attribute):
            yield None, node.attr
            inner = [node.value]
        elif isinstance(node, (ast.Subscript, ast.Await)):
            inner = [node.value]
        elif isinstance(node, ast.Call) and (name := _last_name(node.func)) != "copy":
            inner = node.args if name in _VIEWS else [node.func]
        elif isinstance(node, ast.GeneratorExp):
            inner = [node.elt]
        elif isinstance(node, (ast.BoolOp, ast.IfExp)):
            inner = node.values if isinstance(node, ast.BoolOp) else [node.body, node.orelse]
        for it in inner:
            yield from self._names(it)


def _parameters(function: Any) -> list[str]:
    return [it.arg for it in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)]
