"""What the source says about a frame's current call: where it is, and whether the function returns its result."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import types
from dataclasses import dataclass
from typing import Any

from forkpoint.rebuilding import sources, statements
from forkpoint.rebuilding.sources import FUNCTIONS, within

_SUSPENDS = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR
_HARMLESS = ("with_config", "get_graph", "name", "nodes", "tools", "prompt_templates", "visualize")


@dataclass(frozen=True)
class CallSite:
    scope: str  # the dotted name of its function, or empty at the top level
    callee: str = ""
    target: str = ""  # the name that its result is given
    is_builder: bool = False  # the function can be found by name, returns that result, and does not run it
    is_method: bool = False
    item: int | None = None  # where the result is, if a tuple is returned


@functools.lru_cache(maxsize=2048)
def at(path: str, code: types.CodeType, offset: int, line: int) -> CallSite:
    source = sources.read(path)
    if (found := source.scope_of(code)) is None:
        return CallSite(code.co_name.strip("<>"))
    scope, node = found
    if (call := _call_at(node, code, offset, line)) is None:
        return CallSite(scope)
    callee, target = ast.unparse(call.func), target_of(node, call)
    outer = [it for name, it in source.scopes if scope.startswith(f"{name}.")]
    if not isinstance(node, FUNCTIONS) or code.co_flags & _SUSPENDS or any(isinstance(it, FUNCTIONS) for it in outer):
        return CallSite(scope, callee, target)
    places = _returns(node, call, target)
    is_method = bool(outer) and "staticmethod" not in map(ast.unparse, node.decorator_list)
    is_builder = len(places) == 1 and _keeps_arguments(node, is_method)
    return CallSite(scope, callee, target, is_builder, is_method, places.pop() if is_builder else None)


def target_of(scope: ast.AST, call: ast.Call) -> str:
    for node in within(scope):
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value and _core(node.value) is call:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            return ast.unparse(target) if isinstance(target, (ast.Name, ast.Attribute)) else ""
    return ""


def _call_at(scope: ast.AST, code: Any, offset: int, line: int) -> ast.Call | None:
    calls = [it for it in within(scope) if isinstance(it, ast.Call)]
    if hasattr(code, "co_positions"):
        _, last, _, column = next(itertools.islice(code.co_positions(), offset // 2, None))
        calls = [it for it in calls if (it.end_lineno, it.end_col_offset) == (last, column)]
    else:  # Python 3.10 gives only the line, so a call within another's arguments cannot be told from that one
        calls = [it for it in calls if line in (it.lineno, it.func.end_lineno) and _core(it) is it]
        compiling = [it for it in calls if ast.unparse(it.func).endswith(".compile")]
        calls = compiling if len(compiling) == 1 and compiling[0] is calls[0] else calls  # it ends a chain
        inner = {id(it) for call in calls for it in within(call) if isinstance(it, ast.Call) and not _constructs(it)}
        calls = [it for it in calls if id(it) not in inner]
    return calls[0] if len(calls) == 1 else None


def _constructs(call: ast.Call) -> bool:
    return ast.unparse(call.func).lower().endswith(("compile", "agent", "graph"))


def _core(value: ast.AST) -> ast.AST:
    """Without `await` and `.with_config()`."""
    if isinstance(value, ast.Await):
        return _core(value.value)
    if isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute) and value.func.attr == "with_config":
        return _core(value.func.value)
    return value


def _returns(function: ast.AST, call: ast.Call, target: str) -> set[int | None]:
    """Where the result is in what the function returns. It is nowhere if the function may also use it."""
    nodes, places, harmless = list(within(function)), set[int | None](), set[int]()
    for node in nodes:
        if isinstance(node, ast.Return) and node.value:
            items = enumerate(node.value.elts) if isinstance(node.value, ast.Tuple) else [(None, node.value)]
            for place, core in ((place, _core(item)) for place, item in items):
                if core is call or (isinstance(core, ast.Name) and core.id == target):
                    places.add(place)
                    harmless.add(id(core))
        elif isinstance(node, ast.Attribute) and (node.attr in _HARMLESS or isinstance(node.ctx, ast.Store)):
            harmless.add(id(node.value))
        elif isinstance(node, ast.If):
            harmless |= {id(it) for it in (node.test, *ast.iter_child_nodes(node.test))}
    uses = [it for it in ast.walk(function) if isinstance(it, ast.Name) and it.id == target]
    return places if all(id(it) in harmless or isinstance(it.ctx, ast.Store) for it in uses) else set()


def _keeps_arguments(function: ast.FunctionDef | ast.AsyncFunctionDef, is_method: bool) -> bool:
    """They are read when the agent is built. One that has only been given a default by then can be passed again."""
    names = [it.arg for it in ast.walk(function.args) if isinstance(it, ast.arg)]
    owner = [it.arg for it in function.args.args[:1]] if is_method else []
    defaulted: set[int] = set()
    for node in within(function):
        if isinstance(node, ast.If) and (name := _tested(node.test)):
            defaulted |= {id(it) for it in within(node) if isinstance(it, ast.Name) and it.id == name}
        elif isinstance(node, ast.Assign) and isinstance(node.value, (ast.BoolOp, ast.IfExp)):
            value = node.value
            kept = value.values[:1] if isinstance(value, ast.BoolOp) else [value.body, value.orelse]
            defaulted |= {id(it) for it in node.targets if ast.unparse(it) in map(ast.unparse, kept)}
    rebound = statements.names_in((it for it in within(function) if id(it) not in defaulted), ast.Store)
    return (rebound | set(statements.changed_by(function)).difference(owner)).isdisjoint(names)


def _tested(test: ast.expr) -> str:
    """The name in `x is None` or `not x`."""
    text = ast.unparse(test)
    name = text.removesuffix(" is None").removeprefix("not ")
    return name if name != text else ""
