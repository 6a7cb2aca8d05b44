"""Calls a function once the program has imported a library, so that recording never imports one that it lacks."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import Any


class ImportWatcher:
    """An entry for `sys.meta_path`. It finds nothing by itself."""

    def __init__(self, packages: tuple[str, ...], before: Callable[[str], None], after: Callable[[], None]) -> None:
        """`before` gets the name of each module that is not inside a package."""
        self.packages, self._before, self._after_import, self._thread = packages, before, after, threading.local()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if "." not in name:
            self._before(name)
        if name.partition(".")[0] not in self.packages or getattr(self._thread, "is_finding", False):
            return None
        self._thread.is_finding = True  # another watcher may ask this one in turn
        try:
            finders = (getattr(it, "find_spec", None) for it in list(sys.meta_path))
            spec = next(filter(None, (find(name, path, target) for find in finders if find)), None)
        finally:
            self._thread.is_finding = False
        if spec and hasattr(spec.loader, "exec_module") and hasattr(spec.loader, "__dict__"):
            self._watch(spec.loader)
        return spec

    def _watch(self, loader: Any) -> None:
        """It waits for the outermost import, since the modules of a library import each other."""
        execute = loader.exec_module

        def exec_module(module: Any) -> None:
            if vars(loader).get("exec_module") is exec_module:
                del loader.exec_module
            depth = self._thread.depth = getattr(self._thread, "depth", 0) + 1
            try:
                execute(module)
                if depth == 1:
                    parent, _, name = module.__name__.rpartition(".")
                    if parent in sys.modules:  # as the import is about to do
                        setattr(sys.modules[parent], name, module)
                    self._after_import()
            finally:
                self._thread.depth -= 1

        loader.exec_module = exec_module
