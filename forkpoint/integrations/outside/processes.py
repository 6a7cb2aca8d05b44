"""Hears a step start a process, or give work to one, in a way that is not recorded as a command."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any

from forkpoint.integrations import library_traffic
from forkpoint.integrations.files import other_processes
from forkpoint.integrations.patches import Patches
from forkpoint.recording.outside_effects import OutsideEffect

TARGET = other_processes.CHILD_PROCESS
_THROUGH_OS = "A process was started through os."
_HEARD_ELSEWHERE = ("subprocess", "multiprocessing", "concurrent")
_POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")


def patch(patches: Patches) -> None:
    def hook(owner: Any, names: tuple[str, ...], detail: str) -> None:
        for name in filter(functools.partial(hasattr, owner), names):
            patches.wrap(owner, name, functools.partial(_heard, detail))

    hook(os, ("fork", "forkpty", "posix_spawn", "posix_spawnp"), "")  # `os.spawn*` forks
    patches.after_import(
        "multiprocessing.process", lambda it: hook(it.BaseProcess, ("start",), "multiprocessing started a process.")
    )
    patches.after_import("multiprocessing.pool", lambda it: hook(it.Pool, _POOL_METHODS, "A pool was given work."))
    patches.after_import(
        "concurrent.futures.process", lambda it: hook(it.ProcessPoolExecutor, ("submit",), "A pool was given work.")
    )


def _heard(detail: str, original: Any) -> Any:
    def start(*args: Any, **kwargs: Any) -> Any:
        is_new = not _has_only_threads(args[0]) if detail and args else _caller() not in _HEARD_ELSEWHERE
        if is_new and (before := library_traffic.before_effect()):
            is_spawned = _is_spawned(args[0]) if detail and args else "spawn" in original.__name__
            caution = other_processes.caution(other_processes.SPAWNED) if is_spawned else ""
            before(OutsideEffect(TARGET, detail or _THROUGH_OS, caution=caution))
            if is_spawned:
                other_processes.warn(other_processes.SPAWNED)
        return original(*args, **kwargs)

    return start


def _is_spawned(starter: Any) -> bool:
    """For a process or a pool. One that is made by `os.fork` has the fork's files."""
    library = sys.modules["multiprocessing"]
    context = getattr(starter, "_ctx", None) or getattr(starter, "_mp_context", None) or library
    method = getattr(starter, "_start_method", None) or context.get_start_method(allow_none=True)
    return bool((method or library.get_all_start_methods()[0]) != "fork")


def _has_only_threads(pool: Any) -> bool:
    return isinstance(pool, getattr(sys.modules.get("multiprocessing.pool"), "ThreadPool", ()))


def _caller() -> str:
    """The package that called the hook."""
    frame: Any = sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("forkpoint.integrations."):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0]
