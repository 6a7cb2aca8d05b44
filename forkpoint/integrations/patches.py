"""Adjusts a library as it is imported, so that an agent which never imports it pays nothing."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from typing import Any


def after_import(adjustments: dict[str, Callable[[Any], None]]) -> None:
    """Each is called with its module, before any other module can take a name from that."""
    sys.meta_path.insert(0, _Finder(adjustments))


def now_or_after_import(name: str, adjust: Callable[[Any], None]) -> None:
    if name in sys.modules:
        adjust(sys.modules[name])
    else:
        after_import({name: adjust})


class _Finder:
    def __init__(self, adjustments: dict[str, Callable[[Any], None]]) -> None:
        self._adjustments, self._seeking = adjustments, set[str]()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._adjustments or name in self._seeking:
            return None
        self._seeking.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._seeking.discard(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                execute(module)
                if module.__name__ == name:
                    self._adjustments[name](module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec
