"""Pickles an interpreter's values so that they come back attached to a new interpreter."""

from __future__ import annotations

import importlib
import random
import sys
import types
from dataclasses import dataclass
from typing import Any

from forkpoint.integrations.smolagents import internals
from forkpoint.integrations.smolagents.internals import Interpreter
from forkpoint.values import pickles
from forkpoint.values.lost import Lost


@dataclass(frozen=True)
class ToolReference:
    """A variable that holds one of the agent's tools. Tools are bound by name, never copied."""

    name: str


class _Toolbox:
    """Stands for the agent's tools while there is no agent."""


class InterpreterDialect(pickles.Dialect):
    def __init__(self, interpreter: Interpreter) -> None:
        self._interpreter = interpreter
        self._live: dict[str, Any] = {
            "variables": interpreter.variables,
            "functions": interpreter.functions,
            "imports": interpreter.imports,
            "random": random.random.__self__,  # type: ignore[attr-defined]
        }
        if numpy := sys.modules.get("numpy.random"):
            self._live["numpy random"] = numpy.random.__self__
        self._references: dict[int, tuple[str, ...]] = {id(value): (name,) for name, value in self._live.items()}
        for name, tool in (interpreter.tools or {}).items():
            if not internals.is_builtin(name):
                self._references[id(tool)] = ("tool", name)
        self._modules: dict[str, Any] = {}

    def reference(self, value: Any) -> tuple[Any, ...] | None:
        kind = type(value)
        if kind is types.FunctionType and "__wrapped__" in vars(value):
            # `alias = tool` makes a wrapper that carries the tool's whole __dict__.
            return self._references.get(id(value.__wrapped__)) or self._references.get(id(value))
        if kind is ToolReference:
            return ("tool", value.name)
        if kind is _Toolbox or internals.is_toolbox(value):
            return ("toolbox",)
        if isinstance(value, types.ModuleType):
            return ("module", value.__name__)
        return self._references.get(id(value))

    def resolve(self, reference: tuple[Any, ...]) -> Any:
        tag, tools = reference[0], self._interpreter.tools
        if tag == "tool":
            return (
                ToolReference(reference[1])
                if tools is None
                else tools.get(reference[1]) or Lost(f"tool {reference[1]}")
            )
        if tag == "toolbox":
            return _Toolbox() if tools is None else internals.toolbox(tools)
        if tag == "module":
            return self._module(reference[1])
        if tag == "numpy random":
            return importlib.import_module("numpy.random").random.__self__
        return self._live[tag]

    def reduce(self, value: Any) -> Any:
        if type(value) is types.FunctionType and (parts := internals.function_parts(value)):
            return internals.rebuild_function, parts
        return NotImplemented

    def owns(self, value: Any) -> bool:
        return not isinstance(value, type) and pickles.class_name(type(value)) is None

    def shown(self, value: Any) -> Any:
        reference = self.reference(value)
        return ToolReference(reference[1]) if reference and reference[0] == "tool" else value

    def _module(self, name: str) -> Any:
        if name not in self._modules:
            module = pickles.find_class(name, "__name__") and importlib.import_module(name)
            detached = self._interpreter.tools is None
            self._modules[name] = module if detached else internals.importable(module, self._interpreter.imports)
        return self._modules[name]
