"""Hooks the methods of sqlite3's connections and cursors, which `setattr` refuses to change.

Nothing else tells which request writes through a connection that is open. No audit event does, SQLite's trace and
authorizer callbacks deadlock a connection that threads share, and a subclass or a proxy would give the program another
type. So it does what Python's C API prescribes for changing a type: it sets the attribute, and calls `PyType_Modified`.
Both are heap types, which the interpreter itself never uses.
"""

from __future__ import annotations

import atexit
import functools
import gc
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

from forkpoint.recording import profile_hook

NEWEST_PYTHON = (3, 14)  # that it has been tried on
_IS_HEAP_TYPE = 1 << 9

# Takes the object, the arguments and the caller. What it returns is called once the method has ended.
Before = Callable[[Any, tuple[Any, ...], FrameType | None], Callable[[], None] | None]


def can_hook(*kinds: type) -> bool:
    """Without the GIL, another thread could look a method up while it is replaced."""
    is_known = sys.implementation.name == "cpython" and sys.version_info[:2] <= NEWEST_PYTHON
    if not is_known or "t" in sys.abiflags or not all(it.__flags__ & _IS_HEAP_TYPE for it in kinds):
        return False
    try:
        _announcer()
    except (ImportError, AttributeError):
        return False
    return True


def hook(kind: type, names: str, before: Before) -> None:
    for name in names.split():
        if plain := vars(kind).get(name):
            _set(kind, name, hooked := _around(plain, before))
            # Connections are still used while modules are taken apart. Neither function is ever freed.
            _KEPT.extend((plain, hooked))
            atexit.register(_set, kind, name, plain)


_KEPT: list[Any] = []


@functools.cache
def _announcer() -> Callable[[type], None]:
    import ctypes

    return ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))


def _set(kind: type, name: str, value: Any) -> None:
    (attributes,) = gc.get_referents(vars(kind))
    attributes[name] = value
    _announcer()(kind)


def _around(plain: Any, before: Before) -> Any:
    @functools.wraps(plain)
    def method(subject: Any, /, *args: Any, **kwargs: Any) -> Any:
        after = None
        try:
            caller = sys._getframe().f_back
            for listener in profile_hook.LISTENERS.get():
                if listener.is_listening and caller:  # it would have heard of the built-in method
                    listener.hear(caller, "c_call", plain.__get__(subject))
            after = before(subject, args, caller)
        except Exception:
            pass
        try:
            return plain(subject, *args, **kwargs)
        except BaseException as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # without this frame
            raise
        finally:
            if after:
                after()

    return method
