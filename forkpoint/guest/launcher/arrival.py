"""What each Python of a recorded command does as it starts. Most never run an agent, so it imports next to nothing."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec

import forkpoint
from forkpoint.guest import import_lock, notes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

_LIBRARIES = ("langgraph", "langchain", "deepagents", "smolagents")


def start() -> None:
    if any(it.endswith("/forkpoint/hosting/process/boot.py") for it in sys.orig_argv[:5]):
        _stand_back()
        return
    notes.send("python")
    if any(name in sys.modules for name in _LIBRARIES):
        _record()
    else:
        sys.meta_path.insert(0, _Trigger())


class _Trigger:
    """An entry for `sys.meta_path`, which starts recording when an agent library is first looked for."""

    _has_fired = False

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name not in _LIBRARIES or self._has_fired:
            return None
        self._has_fired = True
        with import_lock.Released():
            _record()
        finders = (it for it in list(sys.meta_path) if hasattr(it, "find_spec"))  # the recorder's is among them now
        return next(filter(None, (it.find_spec(name, path) for it in finders)), None)


def _record() -> None:
    try:
        from forkpoint.guest import activation

        activation.before_hooks.append(_prepare)
        forkpoint.record().put_first()
    except Exception as error:
        notes.problem(f"{sys.executable} is not recorded. {type(error).__name__}: {error}")


def _prepare() -> None:
    from forkpoint.guest.launcher import missing_packages

    notes.send("library")
    missing_packages.add()


def _stand_back() -> None:
    """This process is Forkpoint's own, which a test or a command has started in order to replay or fork."""
    from forkpoint.guest.launcher import variables

    variables.leave_out_children()
    for name in [name for name in sys.modules if name.partition(".")[0] == "forkpoint"]:
        del sys.modules[name]
