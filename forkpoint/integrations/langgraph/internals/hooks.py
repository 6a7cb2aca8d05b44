"""Tells a watcher of each graph, checkpoint, task and interrupt."""

from __future__ import annotations

import dataclasses
import functools
import random
import types
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import langgraph.types
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.pregel import Pregel

from forkpoint.integrations.langgraph.internals import checkpointer_of, compatibility
from forkpoint.integrations.langgraph.internals.compatibility import loops, names, runner
from forkpoint.integrations.langgraph.internals.interrupts import Interruption
from forkpoint.integrations.langgraph.internals.loops import Loop
from forkpoint.integrations.langgraph.internals.tasks import RunningTask, TaskOverride, changed, running_task
from forkpoint.integrations.patches import Patches
from forkpoint.threads import in_thread

_SAVING = ("put_writes", "_put_checkpoint_after_previous", "_checkpointer_put_after_previous")
_OWN_RANDOM: ContextVar[bool] = ContextVar("own_random", default=False)


class Watcher(Protocol):
    def is_ours(self, checkpointer: Any) -> bool: ...
    def calling(self, nodes: list[str], channels: list[str], input: Any, config: Any) -> Any: ...
    def loading(self, checkpoint: Any, channels: dict[str, Any]) -> None: ...
    def entered(self, loop: Loop, call: Any) -> Any: ...
    def checkpointing(self, loop: Loop, scope: Any, source: str) -> Callable[[], Callable[[], None]]:
        """Call what it returns once the loop has made the checkpoint. What that returns then stores it."""

    def starting_graph(self) -> None: ...
    def is_given_run_id(self, run_id: Any) -> bool: ...
    def writing(self, loop: Loop, task: str, writes: Sequence[tuple[str, Any]]) -> None: ...
    def left(self, scope: Any) -> None: ...
    def skipping(self, scope: Any, task: str) -> None: ...
    def running(self, task: RunningTask) -> AbstractContextManager[None]: ...
    def draws_no_random(self, call: Any) -> bool: ...
    def interrupted(self, interruption: Interruption) -> Any: ...
    def is_held(self, task: RunningTask) -> bool: ...
    def hold(self, task: RunningTask) -> AbstractContextManager[TaskOverride]: ...
    async def hold_later(self, task: RunningTask) -> AbstractContextManager[TaskOverride]: ...


class _IdRandom:
    """Checkpoint ids draw from the global generator, which a smolagents agent must find untouched."""

    def getrandbits(self, bits: int) -> int:
        return random.SystemRandom().getrandbits(bits) if _OWN_RANDOM.get() else random.getrandbits(bits)


def patch(patches: Patches, watcher: Watcher) -> None:
    """Hooks the loop of every graph in this process. Graphs on other checkpointers are left alone."""
    compatibility.add_later_names(patches)
    base: Any = loops.PregelLoop
    patches.replace(checkpoint_ids, "random", _IdRandom())

    def hook(owner: Any, name: str) -> Callable[[Any], None]:
        return lambda wrapper: patches.wrap(
            owner, name, lambda plain: lambda *args, **kwargs: wrapper(plain, *args, **kwargs)
        )

    @contextmanager
    def ids_of(loop: Any) -> Iterator[None]:
        token = _OWN_RANDOM.set(loop.forkpoint_call is not None and watcher.draws_no_random(loop.forkpoint_call))
        try:
            yield
        finally:
            _OWN_RANDOM.reset(token)

    # Not by passing `durability`: a subgraph with no checkpointer would inherit it, and crash.
    @hook(Pregel, "_defaults")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        settings = original(*args, **kwargs)
        return compatibility.saving_each_step(settings) if watcher.is_ours(settings[4]) else settings

    @hook(base, "__init__")
    def _(original: Any, loop: Any, input: Any, **kwargs: Any) -> None:
        loop.forkpoint_call = loop.forkpoint_scope = None
        if watcher.is_ours(kwargs["checkpointer"]):
            loop.forkpoint_call = watcher.calling(list(kwargs["nodes"]), list(kwargs["specs"]), input, kwargs["config"])
        if (call := loop.forkpoint_call) is not None:
            if names.CONFIG_KEY_SCRATCHPAD in kwargs["config"][names.CONF]:
                kwargs["config"] = _in_slot(kwargs["config"], call.slot.index)
            kwargs["migrate_checkpoint"] = functools.partial(load, kwargs["specs"], kwargs.get("migrate_checkpoint"))
        original(loop, input, **kwargs)

    def load(channels: dict[str, Any], migrate: Any, checkpoint: Any) -> None:
        if migrate:
            migrate(checkpoint)
        watcher.loading(checkpoint, channels)

    @hook(base, "_first")
    def _(original: Any, loop: Any, **kwargs: Any) -> Any:
        if loop.forkpoint_call is not None:
            loop.forkpoint_scope = watcher.entered(Loop(loop), loop.forkpoint_call)
            loop.stack.callback(watcher.left, loop.forkpoint_scope)
            compatibility.save_each_step(loop)
            if isinstance(loop, loops.SyncPregelLoop):
                loop.submit = types.MethodType(_saving_at_once, loop.submit)  # the runner wants a method
        try:
            return original(loop, **kwargs)
        except BaseException:
            if loop.forkpoint_scope is not None:
                watcher.left(loop.forkpoint_scope)
            raise

    @hook(base, "_put_checkpoint")
    def _(original: Any, loop: Any, metadata: Any) -> None:
        scope = loop.forkpoint_scope
        made = None if scope is None else watcher.checkpointing(Loop(loop), scope, metadata["source"])
        with ids_of(loop):
            original(loop, metadata)
        if made and isinstance(loop, loops.SyncPregelLoop):
            made()()
        elif made:  # the loop awaits this before its next step
            loop._put_checkpoint_fut = loop.submit(_storing_after, loop._put_checkpoint_fut, made())

    def starting_graph(original: Any, *args: Any, **kwargs: Any) -> Any:
        watcher.starting_graph()
        return original(*args, **kwargs)

    hook(Pregel, "stream")(starting_graph)
    hook(Pregel, "astream")(starting_graph)

    # LangGraph would make the ids of input messages from the `run_id` that Forkpoint gave. A replay knows a newly drawn
    # id for what it is, but one that is made from another run's id would be a difference.
    def with_random_ids(original: Any, *args: Any, **kwargs: Any) -> Any:
        if watcher.is_given_run_id(kwargs.get("input_run_id")):
            del kwargs["input_run_id"]
        return original(*args, **kwargs)

    if hasattr(loops, "ensure_message_ids"):
        hook(loops, "ensure_message_ids")(with_random_ids)

    @hook(base, "put_writes")
    def _(original: Any, loop: Any, task_id: str, writes: Any, **kwargs: Any) -> None:
        if loop.forkpoint_scope is not None and task_id != names.NULL_TASK_ID:
            watcher.writing(Loop(loop), task_id, writes)
        original(loop, task_id, writes, **kwargs)

    # A `@task` that has its writes as it is called had finished before, and does not run.
    @hook(base, "accept_push")
    def _(original: Any, loop: Any, *args: Any, **kwargs: Any) -> Any:
        task = original(loop, *args, **kwargs)
        if task and task.writes and loop.forkpoint_scope is not None:
            watcher.skipping(loop.forkpoint_scope, task.id)
        return task

    # LangGraph takes the first step without waiting for the input's checkpoint.
    @hook(loops.SyncPregelLoop, "__enter__")
    def _(original: Any, loop: Any) -> Any:
        with ids_of(loop):
            original(loop)
        if loop.forkpoint_scope is not None and hasattr(loop, "_put_checkpoint_fut"):
            loop._put_checkpoint_fut.result()
        return loop

    @hook(loops.AsyncPregelLoop, "__aenter__")
    async def _(original: Any, loop: Any) -> Any:
        await original(loop)
        if loop.forkpoint_scope is not None and hasattr(loop, "_put_checkpoint_fut"):
            await loop._put_checkpoint_fut
        return loop

    @hook(runner, "run_with_retry")
    def _(original: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
        with watcher.running(running := running_task(task)):
            if not watcher.is_held(running):
                return original(task, *args, **kwargs)
            with watcher.hold(running) as change:
                return original(changed(task, change), *args, **kwargs)

    @hook(runner, "arun_with_retry")
    async def _(original: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
        with watcher.running(running := running_task(task)):
            if not watcher.is_held(running):
                return await original(task, *args, **kwargs)
            with await watcher.hold_later(running) as change:
                return await original(changed(task, change), *args, **kwargs)

    # The user's code is imported later, and so finds this one.
    @hook(langgraph.types, "interrupt")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        config = var_child_runnable_config.get() or {}
        if not watcher.is_ours(checkpointer_of(config)):
            return original(*args, **kwargs)
        return watcher.interrupted(Interruption(lambda: original(*args, **kwargs), config))


async def _storing_after(previous: Any, store: Callable[[], None]) -> None:
    await previous
    await in_thread(store)


def _saving_at_once(submit: Any, work: Any, *args: Any, **kwargs: Any) -> Any:
    """The loop waits for the saver anyway, and handing over to a thread costs more than the saving."""
    if getattr(work, "__name__", "") not in _SAVING:
        return submit(work, *args, **kwargs)
    done: Future[Any] = Future()
    done.set_result(work(*args, **{name: it for name, it in kwargs.items() if not name.startswith("__")}))
    return done


def _in_slot(config: Any, index: int) -> Any:
    conf = config[names.CONF]
    scratchpad = dataclasses.replace(conf[names.CONFIG_KEY_SCRATCHPAD], subgraph_counter=lambda: index)
    return {**config, names.CONF: {**conf, names.CONFIG_KEY_SCRATCHPAD: scratchpad}}
