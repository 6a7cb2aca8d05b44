"""Switches recording on and off. It uses only the standard library until the program imports an agent library."""

from __future__ import annotations

import _thread
import gc
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module

from forkpoint.guest import import_lock, notes, options
from forkpoint.guest.import_watcher import ImportWatcher
from forkpoint.recording.source.loaded_files import LOADED

# By library, the module that shows it to be there.
_SIGNS = {"langgraph": "langgraph.pregel", "smolagents": "smolagents"}
_BUILDING = {*_SIGNS, "langchain", "deepagents"}
FOLDER = os.getcwd()  # the program may go elsewhere later

before_hooks: list[Callable[[], None]] = []  # each is called once, before the recorder is imported
_recorders: list[Recorder] = []
_waiting = dict(_SIGNS)
_is_prepared = False


class Recorder:
    """Records until it is stopped, or until its `with` block ends. The newest one's options hold."""

    def __init__(self, chosen: options.Options) -> None:
        self.options = chosen

    def __enter__(self) -> Recorder:
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<Forkpoint is {'recording' if self in _recorders else 'not recording'}>"

    def put_first(self) -> None:
        """For that of `forkpoint record`, so that the options of the program's own recorders hold."""
        _recorders.sort(key=lambda it: it is not self)

    def stop(self) -> None:
        """A call that has begun is recorded to its end. Those that have ended are on disk when this returns."""
        with suppress(ValueError):
            _recorders.remove(self)
        if spooler := sys.modules.get("forkpoint.guest.spooler"):
            spooler.flush()


def start(sample: float | None, only_failed: bool | None, hide: Sequence[str] | str | None) -> Recorder:
    recorder = Recorder(options.chosen(sample, only_failed, hide))
    steering = sys.modules.get("forkpoint.integrations.langgraph")
    if steering and steering.PATCHES.are_installed:  # Forkpoint itself is importing the program, for a run or a fork
        return recorder
    _recorders.append(recorder)
    LOADED.listen([FOLDER])
    if _waiting and _WATCHER not in sys.meta_path:
        sys.meta_path.insert(0, _WATCHER)
    for package in _BUILDING & sys.modules.keys():
        _prepare(package)
    _hook_imported()
    return recorder


def current() -> options.Options | None:
    """None while nothing is to be recorded. A field that any recorder hides is hidden."""
    if not (recorders := list(_recorders)):
        return None
    return recorders[-1].options._replace(hidden=[path for it in recorders for path in it.options.hidden])


def say(sentence: str) -> None:
    with suppress(Exception):
        if not notes.problem(sentence):
            print(f"forkpoint: {sentence}", file=sys.stderr, flush=True)


def _prepare(package: str) -> None:
    """Before the first agent library is imported, since any of its modules may build a graph."""
    global _is_prepared
    if package in _BUILDING and not _is_prepared:
        _is_prepared = True
        try:
            with import_lock.Released():
                while before_hooks:
                    before_hooks.pop(0)()
                # Deriving the key is slow, and needs no GIL, so it goes on beside the program's imports.
                _thread.start_new_thread(import_module("forkpoint.masking.key_file").load, ())
                import_module("forkpoint.rebuilding.constructors").watch(_load_secrets)
        except Exception as error:
            _waiting.clear()
            say(f"Nothing is recorded. {type(error).__name__}: {error}")


def _load_secrets() -> None:
    import_module("forkpoint.guest.program_secrets").refresh()


def _hook_imported() -> None:
    for library, sign in _SIGNS.items():
        if sign in sys.modules and _waiting.pop(library, ""):
            _WATCHER.packages = tuple(_waiting)
            was_collecting = gc.isenabled()
            gc.disable()  # a full collection would take as long as all of these imports
            try:
                import_module("forkpoint.guest.hooks").install(library, current)
            except Exception as error:
                say(f"{library} is not recorded. {type(error).__name__}: {error}")
            finally:
                if was_collecting:
                    gc.enable()


_WATCHER = ImportWatcher(tuple(_SIGNS), _prepare, _hook_imported)
