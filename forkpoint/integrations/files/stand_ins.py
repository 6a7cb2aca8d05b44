"""Puts a handler in the place of a built-in function, under every name that modules have bound it to."""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from forkpoint.integrations.patches import Patches
from forkpoint.recording import profile_hook

Handler = Callable[..., Any]  # takes the built-in function, and then its arguments

_KEEP_THE_BUILT_INS = ("posix", "_io", "_sqlite3")


class StandIn:
    """Passes for the built-in function: it equals that, pickles by name, and does not become a method in a class."""

    def __init__(self, plain: Any, handler: Handler, module: str) -> None:
        functools.update_wrapper(self, plain)
        self._plain, self._handler, self.__module__ = plain, handler, module

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        for listener in profile_hook.LISTENERS.get():
            if listener.is_listening:  # it would have heard of the built-in function
                listener.hear(sys._getframe(1), "c_call", self._plain)
        try:
            return self._handler(self._plain, *args, **kwargs)
        except OSError as error:
            error.__traceback__ = None  # a model may be shown it, so it has no frames of ours
            raise

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._plain  # as in `os.stat in os.supports_dir_fd`

    def __hash__(self) -> int:
        return hash(self._plain)

    def __reduce__(self) -> str:
        return str(self._plain.__name__)

    def __repr__(self) -> str:
        return repr(self._plain)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return types.BuiltinFunctionType


StandIn.__name__ = type(len).__name__  # as a variable that holds one is shown


def put_in_place(patches: Patches, handlers: dict[tuple[Any, str], Handler], among: Sequence[str] = ()) -> None:
    """`handlers` are by the module and the name of each function. It looks in every module, or only `among` these."""
    stand_ins = {
        id(plain): StandIn(plain, handler, module.__name__)
        for (module, name), handler in handlers.items()
        if (plain := getattr(module, name, None))
    }
    for name in among or list(sys.modules):
        if type(module := sys.modules.get(name)) is not types.ModuleType or name in _KEEP_THE_BUILT_INS:
            continue
        values = list(vars(module).values())
        if name.partition(".")[0] in sys.stdlib_module_names:  # pathlib, glob and tempfile bind them in classes too
            for owner in (module, *(it for it in values if _is_class_of(name, it))):
                _replace_in(owner, patches, stand_ins)
        elif not stand_ins.keys().isdisjoint(map(id, values)):
            _replace_in(module, patches, stand_ins)


def _replace_in(owner: Any, patches: Patches, stand_ins: dict[int, StandIn]) -> None:
    for name, value in list(vars(owner).items()):
        function = value.__func__ if type(value) is staticmethod else value
        if id(function) in stand_ins:
            patches.replace(owner, name, stand_ins[id(function)])
        elif type(function) is types.FunctionType and not stand_ins.keys().isdisjoint(_defaults(function)):
            patches.replace(owner, name, _with_defaults(value, stand_ins))


def _is_class_of(module: str, value: Any) -> bool:
    return issubclass(type(value), type) and vars(value).get("__module__") == module


def _defaults(function: types.FunctionType) -> Iterator[int]:
    return map(id, function.__defaults__ or ())


def _with_defaults(value: Any, stand_ins: dict[int, StandIn]) -> Any:
    """A copy of a function such as tempfile's `close(self, unlink=os.unlink)`."""
    old = value.__func__ if type(value) is staticmethod else value
    defaults = tuple(stand_ins.get(id(it), it) for it in old.__defaults__ or ())
    new = types.FunctionType(old.__code__, old.__globals__, old.__name__, defaults, old.__closure__)
    new.__kwdefaults__ = old.__kwdefaults__
    functools.update_wrapper(new, old)
    return staticmethod(new) if type(value) is staticmethod else new
