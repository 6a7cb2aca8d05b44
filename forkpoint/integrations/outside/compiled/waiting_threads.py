"""Finds the Python stack and the context variables of a thread that waits in a system call.

Python has no function that gives another thread's context, so that is read from the thread's state.
"""

from __future__ import annotations

import contextvars
import ctypes
import functools
import sys
import threading
import weakref
from types import FrameType
from typing import Any

from forkpoint.integrations.patches import Patches

_WORDS = 48  # every version has the context within that many
_own_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_Get", ctypes.pythonapi))
# The system's id of each thread, and the address of its state. A thread's own `native_id` is wrong after `os.fork`.
_noted = weakref.WeakKeyDictionary[threading.Thread, tuple[int, int]]()


def patch(patches: Patches) -> None:
    def noting(original: Any) -> Any:
        def set_native_id(thread: Any) -> None:
            note_this_thread(thread)
            original(thread)

        return set_native_id

    note_this_thread()
    patches.wrap(threading.Thread, "_set_native_id", noting)


def note_this_thread(thread: threading.Thread | None = None) -> None:
    _noted[thread or threading.current_thread()] = threading.get_native_id(), _own_state()


def stack_and_context(native_id: int) -> tuple[FrameType, contextvars.Context] | None:
    """None for a thread that compiled code has started, whose state comes and goes. The context is a copy."""
    threads = (it for it in threading.enumerate() if not isinstance(it, threading._DummyThread))
    thread = next((it for it in threads if it in _noted and _noted[it][0] == native_id), None)
    if thread is None or not (frame := sys._current_frames().get(thread.ident or 0)):
        return None
    field: Any = ctypes.py_object.from_address(_noted[thread][1] + _offset_of_context())
    try:
        return frame, field.value.copy()
    except ValueError:  # it has never set a variable
        return frame, contextvars.Context()


@functools.cache
def _offset_of_context() -> int:
    context, size, own = contextvars.Context(), ctypes.sizeof(ctypes.c_void_p), _own_state()
    found = (at for at in range(0, _WORDS * size, size) if ctypes.c_void_p.from_address(own + at).value == id(context))
    return context.run(next, found)
