"""Evaluates a constructor's arguments again from today's source, where they depend on nothing that the program did."""

from __future__ import annotations

import ast
import functools
import inspect
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from forkpoint.rebuilding import call_sites, statements
from forkpoint.rebuilding.agent_parts import is_kind
from forkpoint.rebuilding.sources import FUNCTIONS, Names, Source, within
from forkpoint.rebuilding.statements import Plan

# Making one of these does nothing but describe a part of an agent.
_PARTS = (
    ("langchain_core.", "BaseLanguageModel"),
    ("langchain_core.", "BaseMessage"),
    ("langchain.", "AgentMiddleware"),
    ("smolagents.", "Model"),
)
_PURE = ("init_chat_model", "dedent", "getenv")
_TEXT_METHODS = ("format", "join", "strip", "replace")


class TodaysCall:
    """Today's form of a recorded call."""

    def __init__(self, source: Source, plan: Plan, names: Names, scope: ast.AST, call: ast.Call) -> None:
        self._source, self._plan, self._names, self._scope, self._call = source, plan, names, scope, call
        self._locals = _locals_of(source, scope)

    @classmethod
    def find(cls, source: Source, plan: Plan, names: Names, site: tuple[str, str, str]) -> TodaysCall | None:
        """None if there is no such call, or more than one."""
        scope, callee, target = site
        scopes = [node for name, node in source.scopes if name == scope] if scope else [source.tree]
        calls = [it for node in scopes for it in within(node) if isinstance(it, ast.Call)]
        calls = [it for it in calls if ast.unparse(it.func) == callee and len(scopes) == 1]
        calls = [it for it in calls if call_sites.target_of(scopes[0], it) == target]
        return cls(source, plan, names, scopes[0], calls[0]) if len(calls) == 1 else None

    def arguments(self, parameters: list[str], recorded: dict[str, Any]) -> tuple[dict[str, Any], list[str], list[str]]:
        """The arguments by name, those of them that are as recorded, and the new ones that had to be left out."""
        call = self._call
        is_spread = any(isinstance(it, ast.Starred) for it in call.args)
        written = {} if is_spread else dict(zip(parameters, call.args, strict=False))
        written |= {it.arg: it.value for it in call.keywords if it.arg}
        is_spread |= any(it.arg is None for it in call.keywords)
        today = {}
        for name, value in written.items():
            with suppress(Exception):  # a global such as Flask's `request` has a value only in the program
                today.update({name: self._value(value)} if self._is_todays(value) else {})
        kept = {name: it for name, it in recorded.items() if name not in today and (is_spread or name in written)}
        return {**kept, **today}, list(kept), [name for name in written if name not in kept and name not in today]

    def _is_todays(self, value: ast.expr) -> bool:
        for node in ast.walk(value):
            if isinstance(node, (ast.Await, ast.NamedExpr, ast.Yield, ast.Lambda, ast.comprehension)):
                return False
            if isinstance(node, ast.Name) and not self._is_steady(node.id):
                return False
        return all(self._only_describes(it.func) for it in ast.walk(value) if isinstance(it, ast.Call))

    def _is_steady(self, name: str) -> bool:
        if (definition := self._definition(name)) is not None:
            return self._is_todays(definition)
        if name in self._locals or name in self._plan.changed:
            return False
        return name in self._plan.steady or name not in self._plan.bound

    def _definition(self, name: str) -> ast.expr | None:
        """The value of a variable that is set once, whatever happens, and that nothing else can have changed."""
        if name not in self._locals and name in self._plan.steady:
            return None
        nodes = list(ast.walk(self._scope))
        uses = [it for it in nodes if isinstance(it, ast.Name) and it.id == name and isinstance(it.ctx, ast.Load)]
        others = [it for it in nodes if isinstance(it, ast.arg) and it.arg == name]
        stores = [it for node in ast.iter_child_nodes(self._scope) for it in statements.bound_by(node) if it == name]
        for it in _unconditional(self._scope):
            is_own = isinstance(it, (ast.Assign, ast.AnnAssign)) and statements.bound_by(it) == [name]
            if is_own and len(stores) == 1 and not others and (len(uses) == 1 or isinstance(it.value, ast.Constant)):  # type: ignore[attr-defined]
                is_shared = any(isinstance(node, (ast.Nonlocal, ast.Global)) and name in node.names for node in nodes)
                return None if is_shared or any(use is node for use in uses for node in ast.walk(it)) else it.value  # type: ignore[attr-defined]
        return None

    def _only_describes(self, callee: ast.expr) -> bool:
        if isinstance(callee, ast.Attribute) and callee.attr in _TEXT_METHODS:
            return (
                not any(isinstance(it, ast.Call) for it in ast.walk(callee)) and type(self._value(callee.value)) is str
            )
        first, *rest = ast.unparse(callee).split(".")
        found = functools.reduce(lambda it, name: getattr(it, name, None), rest, self._names.get(first))
        if first in self._locals:
            return False
        if inspect.isclass(found):
            return any(is_kind(found, *it) for it in _PARTS)
        return getattr(found, "__name__", "") in _PURE

    def _value(self, value: ast.expr) -> Any:
        used = statements.names_in(ast.walk(value), ast.Load)
        own = {name: self._value(it) for name in used if (it := self._definition(name)) is not None}
        return eval(compile(ast.Expression(value), self._source.path, "eval"), self._names, own)


def _locals_of(source: Source, scope: ast.AST) -> set[str]:
    """With those of the functions around it."""
    around = [node for _, node in source.scopes if any(it is scope for it in ast.walk(node))]
    around = [node for node in around if node is scope or isinstance(node, FUNCTIONS)]
    parameters = {it.arg for node in around for it in within(node) if isinstance(it, ast.arg)}
    return parameters | {name for node in around for it in node.body for name in statements.bound_by(it)}


def _unconditional(node: Any) -> Iterator[ast.stmt]:
    for statement in node.body:
        yield statement
        if isinstance(statement, (ast.With, ast.AsyncWith)) or statements.is_guard(statement):
            yield from _unconditional(statement)
