"""Hooks the constructors of graphs and agents. It imports none of their libraries."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

from forkpoint.integrations.patches import Patches
from forkpoint.rebuilding.watched import CLASSES, COMPILE, ENTRYPOINT, FUNCTIONS, Watch

_PATCHES = Patches()


def watch(prepare: Callable[[], None] = lambda: None) -> None:
    """Notes how each graph and agent is built from now on."""
    Watch.folder, Watch.prepare = os.getcwd(), prepare
    _PATCHES.install(_patch)


def unwatch() -> None:
    _PATCHES.undo()


def _patch(patches: Patches) -> None:
    def after_import(name: str, hook: Callable[[Any], None]) -> None:
        def attempt(module: Any) -> None:
            with contextlib.suppress(Exception):  # another release may lack the name
                hook(module)

        patches.after_import(name, attempt)

    after_import("langgraph.graph.state", lambda module: _hook(module.StateGraph, "compile", COMPILE))
    after_import("langgraph.func", lambda module: _hook(module.entrypoint, "__call__", ENTRYPOINT))
    for name, module in FUNCTIONS.items():
        after_import(module, functools.partial(_hook_function, name))
    for name in CLASSES:
        after_import("smolagents.agents", functools.partial(_hook_class, name))


def _hook_class(name: str, module: Any) -> None:
    _hook(getattr(module, name), "__init__", name)


def _hook_function(name: str, module: Any) -> None:
    """Also in the modules that have imported it already."""
    original = getattr(module, name)
    hooked = _hook(module, name, name)
    for other in list(sys.modules.values()):
        names = vars(other) if type(other) is type(sys) else {}
        is_library = "-packages" in str(names.get("__file__"))
        for alias in [name] if is_library else list(names):
            if names.get(alias) is original:
                _PATCHES.replace(other, alias, hooked)


@functools.cache
def _skipped_by_warnings(code: CodeType) -> CodeType:
    """A constructor's warning must name the user's line. Python looks past any file with these words in its name."""
    return code.replace(co_filename=f"{code.co_filename} (as importlib._bootstrap)")


def _hook(owner: Any, attribute: str, constructor: str) -> Any:
    original = getattr(owner, attribute)

    @functools.wraps(original)
    def constructing(*args: Any, **kwargs: Any) -> Any:
        made = original(*args, **kwargs)
        try:
            from forkpoint.rebuilding import construction_notes

            construction_notes.note(constructor, made, args, kwargs, sys._getframe())
        except Exception:  # the agent is then found in the ways that need no note
            pass
        return made

    constructing.__code__ = _skipped_by_warnings(constructing.__code__)  # type: ignore[attr-defined]
    _PATCHES.replace(owner, attribute, constructing)
    return constructing
