"""Follows the library imports of the project's code, as an agent process loads it.

It lists those that could have been made before that code ran. If the process is a copy of a library server, it also
checks each against the one that the server made.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib.util
import itertools
import os
import sys
import time
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any, NoReturn

from forkpoint.hosting.process import preloaded_libraries
from forkpoint.hosting.process.libraries import import_effects
from forkpoint.hosting.process.libraries.definitions import HARMLESS_PACKAGES, Definitions
from forkpoint.hosting.process.libraries.early_imports import EarlyImport
from forkpoint.hosting.process.libraries.library_imports import LibraryImport, Surroundings, are_slow
from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries
from forkpoint.recording.source import project_files
from forkpoint.recording.source.loaded_files import LOADED

Progress = dict[str, int | None]  # by project file, the line that it has got to, or None at its end

_ENGINE = __name__.partition(".")[0]
_LOADERS = (_ENGINE, "importlib", "_frozen_importlib", "_frozen_importlib_external", "contextlib", "__main__")


class ImportFollower:
    """`give_up` gets the number of the first early import that does not fit, and asks for a process without any."""

    def __init__(
        self, early: list[EarlyImport], preloaded: PreloadedLibraries, give_up: Callable[[int], NoReturn]
    ) -> None:
        self._imports: list[LibraryImport] = []
        self._progress: list[Progress] = []  # for each of those that this process made itself
        self._early, self._preloaded, self._give_up = early, preloaded, give_up
        self._ahead = {name for it in early for name in it.modules}  # loaded, though the code has yet to ask
        self._start, self._known = dict(os.environ), set[str]()
        self._definitions = Definitions(_file_of)
        self._packages: dict[str, str] = {}  # by path, for each project file that has imported something
        self._listed = functools.cache(import_effects.names_in)
        self._is_on, self._is_busy = sys.platform == "linux", False
        self._hooks = contextlib.ExitStack()

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Wraps the agent's import. Call `stop` once the agent is loaded."""
        self._known = set(sys.modules)
        with self._hooks:
            if self._early:
                self._hooks.enter_context(preloaded_libraries.hearing_imports(self._hear))
            self._hooks.enter_context(self._wrapping())
            try:
                yield
            except SyntaxError:
                raise
            except BaseException:
                self.stop()  # a library that was loaded too soon may be the cause
                raise

    def stop(self) -> None:
        """No later import can be made early."""
        self._is_on = False
        self._hooks.close()
        if self._next():
            self._give_up(len(self._imports))

    def slow_imports(self) -> list[LibraryImport]:
        """Those that a library server could make, or none if it would save little."""
        if not are_slow(self._imports):
            return []
        more = itertools.takewhile(self._has_only_defined, self._progress)
        return self._imports[: len(self._early) + len(list(more))]

    def _next(self) -> EarlyImport | None:
        return self._early[len(self._imports)] if len(self._imports) < len(self._early) else None

    @contextlib.contextmanager
    def _wrapping(self) -> Iterator[None]:
        plain = builtins.__import__

        def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            if self._is_on and not self._is_busy and _is_projects(frame := sys._getframe(1)):
                self._packages[os.path.abspath(frame.f_code.co_filename)] = frame.f_globals.get("__package__") or ""
                if not level and self._is_library(name):
                    with self._importing(name, list(fromlist or ()), frame):
                        return plain(name, globals, locals, fromlist, level)
            return plain(name, globals, locals, fromlist, level)

        builtins.__import__ = import_
        try:
            yield
        finally:
            if builtins.__import__ is import_:
                builtins.__import__ = plain

    def _hear(self, names: list[str]) -> None:
        if self._is_on and not self._is_busy and _any_matter(self._ahead.intersection(names)):
            self.stop()

    @contextlib.contextmanager
    def _importing(self, module: str, members: list[str], frame: FrameType) -> Iterator[None]:
        early = self._next()
        if early and module == early.asked.module and set(members) >= set(early.asked.members):
            self._take(early, frame)
            early = None
        else:
            self._hear(preloaded_libraries.modules_named(module, None, members))
        if not self._is_on or _any_matter(self._new_modules()):  # other code has imported a library
            self.stop()
            yield
            return
        found, reached, began = Surroundings.now(self._start), self._preloaded.reached, time.thread_time()
        self._is_busy = True
        try:
            yield
        finally:
            self._is_busy = False
        seconds, loaded = time.thread_time() - began, self._new_modules()
        if self._next():
            if _any_matter(loaded):
                self.stop()
        elif loaded or reached != self._preloaded.reached:
            if (progress := self._progress_at(frame)) is not None:
                self._imports.append(LibraryImport(module, members, found, seconds))
                self._progress.append(progress)
            else:
                self.stop()

    def _take(self, early: EarlyImport, frame: FrameType) -> None:
        """Gives the process what that import would have changed."""
        is_same = Surroundings.now(self._start) == early.asked.surroundings and early.reads.still_hold(self._listed)
        if not (is_same and self._has_only_defined(self._progress_at(frame))) or _any_matter(self._new_modules()):
            self.stop()
        self._imports.append(early.asked)
        self._ahead -= early.modules
        self._preloaded.reached |= early.reached
        early.after.enter(self._start)

    def _new_modules(self) -> set[str]:
        """Those of libraries, since it was last called."""
        if len(sys.modules) == len(self._known):
            return set()
        known, self._known = self._known, set(sys.modules)
        return {name for name in self._known - known if not _is_in_project(sys.modules.get(name))}

    def _is_library(self, module: str) -> bool:
        if (top := module.partition(".")[0]) in sys.modules:
            return not _is_in_project(sys.modules[top])
        spec = importlib.util.find_spec(top) if top else None
        return spec is not None and not _is_project_place(spec.origin, spec.submodule_search_locations)

    def _progress_at(self, frame: FrameType | None) -> Progress | None:
        """None unless the import is at the top level of a module that Forkpoint or the project imports."""
        lines: dict[str, int] = {}
        while frame:
            if _is_projects(frame):
                if frame.f_code.co_name != "<module>":
                    return None
                lines[os.path.abspath(frame.f_code.co_filename)] = frame.f_lineno
            elif str(frame.f_globals.get("__name__")).partition(".")[0] not in _LOADERS:
                return None  # a library has imported the project's code, as Django does
            frame = frame.f_back
        return {path: lines.get(path) for path in self._packages}

    def _has_only_defined(self, progress: Progress | None) -> bool:
        return progress is not None and all(
            self._definitions.are_all_in(path, self._packages[path], line) for path, line in progress.items()
        )


def _any_matter(modules: set[str]) -> bool:
    """Python's own modules, and those that definitions use, may be loaded in any order."""
    packages = {name.partition(".")[0] for name in modules} - sys.stdlib_module_names - HARMLESS_PACKAGES
    return any(name != _ENGINE and not name.startswith(("_sysconfigdata", "__m")) for name in packages)


def _is_projects(frame: FrameType) -> bool:
    return os.path.abspath(frame.f_code.co_filename) in LOADED.modules


def _file_of(module: str) -> str | None:
    path = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return path if isinstance(path, str) and (path := os.path.abspath(path)) in LOADED.modules else None


def _is_in_project(module: object) -> bool:
    names = object.__getattribute__(module, "__dict__") if issubclass(type(module), type(sys)) else {}
    return _is_project_place(names.get("__file__"), names.get("__path__"))


def _is_project_place(file: str | None, folders: Any) -> bool:
    """A package with no `__init__.py` has only folders."""
    places = [file] if file else [os.path.join(it, "__init__.py") for it in folders or ()]
    return any(it.endswith(".py") and project_files.is_module(os.path.abspath(it), LOADED.folders) for it in places)
