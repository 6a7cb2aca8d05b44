"""Carries Forkpoint's context, and no other context variable, into the threads and pools that a step uses."""

from __future__ import annotations

import dis
import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from forkpoint.integrations.patches import Patches
from forkpoint.recording import profile_hook, tracebacks
from forkpoint.recording.context import carrying, here


def patch(patches: Patches) -> None:
    patches.wrap(threading.Thread, "start", _starting)
    patches.wrap(ThreadPoolExecutor, "submit", _submitting)
    patches.after_import("multiprocessing.pool", functools.partial(_patch_thread_pool, patches))


def _starting(plain: Any) -> Any:
    def start(thread: Any) -> Any:
        if here().task:
            work = functools.partial(_run_as_before, thread, vars(thread).get("run"))
            thread.run = carrying(work, is_lasting=not thread.daemon or _is_one_errand(thread))
        return plain(thread)

    return start


def _run_as_before(thread: Any, own_run: Any) -> Any:
    """Takes our `run` off again, or the thread would keep itself and the run alive until a garbage collection."""
    vars(thread).pop("run", None)
    if own_run:
        thread.run = own_run
    return thread.run()


def _is_one_errand(thread: Any) -> bool:
    """A daemon that serves later steps, as a tracing library's exporter does, has a loop or is not the user's code."""
    code = getattr(
        getattr(thread, "function", None) or getattr(thread, "_target", None) or thread.run, "__code__", None
    )
    if code is None or not tracebacks.is_users(code.co_filename):
        return False
    return not any(
        it.opcode in dis.hasjrel + dis.hasjabs and it.argval <= it.offset for it in dis.get_instructions(code)
    )


def _submitting(plain: Any) -> Any:
    """Also outside a step: the pool's thread may have been started by a step, even of another run."""

    def submit(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if type(pool).__name__ == "InterpreterPoolExecutor":  # it pickles the work
            return plain(pool, work, *args, **kwargs)
        listeners = [it for it in profile_hook.LISTENERS.get() if it.is_listening]
        return plain(pool, carrying(profile_hook.listening(*listeners)(work) if listeners else work), *args, **kwargs)

    return submit


def _patch_thread_pool(patches: Patches, module: Any) -> None:
    def applying(plain: Any) -> Any:
        return lambda pool, func, *args, **kwargs: plain(pool, carrying(func), *args, **kwargs)

    def mapping(plain: Any) -> Any:
        return lambda pool, job, func, items: plain(pool, job, carrying(func), items)

    patches.wrap(module.ThreadPool, "apply_async", applying)
    patches.wrap(module.ThreadPool, "_guarded_task_generation", mapping)
