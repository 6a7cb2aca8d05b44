"""Tells the project's own modules, classes and functions from those of libraries."""

from __future__ import annotations

import functools
import os
import sys
import types
from collections.abc import Iterator
from typing import Any

from forkpoint.recording.source import project_files

FOLDERS: list[str] = []  # of the project that this process has loaded


@functools.cache
def is_own_file(path: str) -> bool:
    if path.startswith("<") or (path := os.path.abspath(path)).startswith(_library_folders()):
        return False
    return project_files.is_module(path, FOLDERS)


def _library_folders() -> tuple[str, ...]:
    """Those of LangGraph and smolagents, which are not the project's code even if it has a checkout of them."""
    files = (getattr(sys.modules.get(it), "__file__", None) for it in ("langgraph.constants", "smolagents.agents"))
    return tuple(os.path.dirname(os.path.abspath(it)) + os.sep for it in files if it)


def is_own_module(module: Any) -> bool:
    if not issubclass(type(module), types.ModuleType):
        return False
    path = object.__getattribute__(module, "__dict__").get("__file__")  # a lazy module would load itself
    return type(path) is str and path.endswith(".py") and is_own_file(path)


def is_own_class(kind: type) -> bool:
    return is_own_module(sys.modules.get(kind.__module__))


def is_own_function(value: Any) -> bool:
    return type(value) is types.FunctionType and is_own_file(value.__code__.co_filename)


def loaded_modules() -> list[types.ModuleType]:
    """Oldest first. The project is imported after this module, so the many libraries before it need no look."""
    names = list(sys.modules)
    later = (sys.modules.get(name) for name in ("__main__", *names[names.index(__name__) :]))
    return [it for it in later if it is not None and is_own_module(it)]


def nested(code: types.CodeType) -> Iterator[types.CodeType]:
    """It, and that of each function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from nested(constant)
