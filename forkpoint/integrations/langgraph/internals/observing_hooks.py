"""Tells an observer of each graph, checkpoint, task and interrupt in the user's own program. These hooks only read."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

import langgraph.types

from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.integrations.langgraph.internals.compatibility import loops, names, runner
from forkpoint.integrations.langgraph.internals.observed_loops import ObservedLoop
from forkpoint.integrations.langgraph.internals.tasks import RunningTask, running_task
from forkpoint.integrations.patches import Patches
from forkpoint.recording import tracebacks


class Observer(Protocol):
    """Follows one call of one graph. No method raises."""

    def began(self) -> None:
        """The loop has taken its input, or is ready to go on from the checkpoint that it loaded."""

    def checkpointing(self, source: str) -> Callable[[], None]:
        """Call what it returns once the loop has made the checkpoint."""

    def wrote(self, task: str, writes: Sequence[tuple[str, Any]]) -> None: ...

    def running(self, describe: Callable[[], RunningTask]) -> AbstractContextManager[None]: ...

    def ended(self, error: BaseException | None) -> None: ...


Observe = Callable[[ObservedLoop], Observer | None]

# By the identity of a loop's channels, which is all that its tasks know of it. The loop itself keeps its observer.
_OBSERVERS: dict[int, Observer] = {}


def patch(patches: Patches, observe: Observe, observe_interrupt: Callable[[Any], Any]) -> None:
    compatibility.add_later_names(patches)

    def hook(owner: Any, name: str, wrapper: Callable[[Any], Any]) -> None:
        original = getattr(owner, name)
        patches.replace(owner, name, patches.unshielded(original, wrapper))

    hook(loops.PregelLoop, "_first", lambda original: _beginning(original, observe))
    hook(loops.PregelLoop, "_put_checkpoint", _checkpointing)
    hook(loops.PregelLoop, "put_writes", _writing)
    hook(loops.SyncPregelLoop, "__exit__", _leaving)
    hook(loops.AsyncPregelLoop, "__aexit__", _leaving_later)
    hook(runner, "run_with_retry", _running)
    hook(runner, "arun_with_retry", _running_later)
    plain = langgraph.types.interrupt
    patches.wrap(langgraph.types, "interrupt", observe_interrupt)
    _rebind(patches, plain, langgraph.types.interrupt)


def _rebind(patches: Patches, plain: Any, hooked: Any) -> None:
    """In the modules that took the function before it was hooked. The user's own may have given it another name."""
    for module in list(sys.modules.values()):
        if type(module) is type(sys):
            found = vars(module)
            is_users = isinstance(file := found.get("__file__", "notebook"), str) and tracebacks.is_users(file)
            for name in list(found) if is_users else ["interrupt"]:
                if found.get(name) is plain:
                    patches.replace(module, name, hooked)


def _observer(loop: Any) -> Observer | None:
    return _OBSERVERS.get(id(getattr(loop, "channels", None)))


def _end(loop: Any, error: BaseException | None) -> None:
    if observer := _OBSERVERS.pop(id(getattr(loop, "channels", None)), None):
        observer.ended(error)


def _beginning(original: Any, observe: Observe) -> Any:
    def first(loop: Any, *args: Any, **kwargs: Any) -> Any:
        if (observer := observe(ObservedLoop(loop))) is None:
            return original(loop, *args, **kwargs)
        _OBSERVERS[id(loop.channels)] = observer
        try:
            updated = original(loop, *args, **kwargs)
        except BaseException as error:
            _end(loop, error)
            raise
        observer.began()
        return updated

    return first


def _checkpointing(original: Any) -> Any:
    def put_checkpoint(loop: Any, metadata: Any) -> None:
        is_new = metadata is not loop.checkpoint_metadata  # or else it only saves its last checkpoint, as it leaves
        made = observer.checkpointing(metadata["source"]) if is_new and (observer := _observer(loop)) else None
        original(loop, metadata)
        if made:
            made()

    return put_checkpoint


def _writing(original: Any) -> Any:
    def put_writes(loop: Any, task_id: str, writes: Any, **options: Any) -> None:
        original(loop, task_id, writes, **options)
        if task_id != names.NULL_TASK_ID and (observer := _observer(loop)):
            observer.wrote(task_id, writes)

    return put_writes


def _leaving(original: Any) -> Any:
    def leave(loop: Any, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        try:
            is_handled = original(loop, kind, error, traceback)
        except BaseException as later:
            _end(loop, later)
            raise
        _end(loop, error)
        return is_handled

    return leave


def _leaving_later(original: Any) -> Any:
    async def leave(loop: Any, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        try:
            is_handled = await original(loop, kind, error, traceback)
        except BaseException as later:
            _end(loop, later)
            raise
        _end(loop, error)
        return is_handled

    return leave


def _observer_of(task: Any) -> Observer | None:
    read = (getattr(task, "config", None) or {}).get(names.CONF, {}).get(names.CONFIG_KEY_READ)
    return next(filter(None, (_OBSERVERS.get(id(it)) for it in getattr(read, "args", ()))), None)


def _running(original: Any) -> Any:
    def run_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
        if (observer := _observer_of(task)) is None:
            return original(task, *args, **kwargs)
        with observer.running(lambda: running_task(task)):
            return original(task, *args, **kwargs)

    return run_with_retry


def _running_later(original: Any) -> Any:
    async def arun_with_retry(task: Any, *args: Any, **kwargs: Any) -> Any:
        if (observer := _observer_of(task)) is None:
            return await original(task, *args, **kwargs)
        with observer.running(lambda: running_task(task)):
            return await original(task, *args, **kwargs)

    return arun_with_retry
