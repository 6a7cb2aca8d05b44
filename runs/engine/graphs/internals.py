"""Every private name of LangGraph that Forkpoint uses. The contract tests guard them."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import random
import types
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

import langgraph.types
from langchain_core.runnables import RunnableLambda
from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal import _constants as names
from langgraph._internal._config import DEFAULT_RECURSION_LIMIT
from langgraph._internal._runnable import RunnableSeq
from langgraph._internal._typing import MISSING
from langgraph.channels import DeltaChannel, UntrackedValue
from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.constants import START
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel, _algo, _checkpoint, _loop, _runner
from langgraph.pregel.main import _coerce_context as coerce_context

__all__ = ["coerce_context"]

SENDS = names.TASKS
RESUME = names.RESUME
RESUME_INDEX = WRITES_IDX_MAP[RESUME]
RETURN = names.RETURN
INTERRUPT = names.INTERRUPT
CONTROL_WRITES = (names.ERROR, "__error_source_node__", INTERRUPT, RESUME)
NO_TASK = names.NULL_TASK_ID
RUNTIME = names.CONFIG_KEY_RUNTIME
TRIGGER = "branch:to:"
_SAVING = ("put_writes", "_put_checkpoint_after_previous", "_checkpointer_put_after_previous")
PLUMBING = ("branch:", "join:", "start:", "__pregel")


class Loop:
    """One call of one graph."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop

    @property
    def namespace(self) -> str:
        return str(self._loop.config[names.CONF].get(names.CONFIG_KEY_CHECKPOINT_NS, ""))

    @property
    def checkpoint_id(self) -> str:
        return str(self._loop.checkpoint["id"])

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(self._loop.checkpoint_metadata)

    @property
    def step(self) -> int:
        return int(self._loop.step)

    @property
    def channels(self) -> dict[str, Any]:
        return dict(self._loop.channels)

    @property
    def input(self) -> Any:
        return self._loop.input

    @property
    def is_resuming(self) -> bool:
        return is_resuming(self._loop.config)

    def start_afresh(self) -> None:
        conf = self._loop.config[names.CONF]
        self._loop.config = {**self._loop.config, names.CONF: {**conf, names.CONFIG_KEY_RESUMING: False}}

    def count_limit_from(self, step: int) -> None:
        self._loop.stop = step + self._loop.config["recursion_limit"] + 1

    def lift_limit(self) -> None:
        self._loop.stop = 1 << 60

    def values(self) -> dict[str, Any]:
        """Each channel's whole value, including those that LangGraph would store as deltas."""
        return values_of(self.channels)

    def untracked(self) -> dict[str, Any]:
        found = self.channels.items()
        return {name: it.get() for name, it in found if isinstance(it, UntrackedValue) and it.is_available()}

    def finished(self) -> list[tuple[str, list[tuple[str, Any]]]]:
        """The name and the writes of each node in the step that has just ended."""
        return [(task.name, list(task.writes)) for task in self._tasks() if not _is_call(task)]

    def finished_calls(self) -> list[str]:
        return [task.id for task in self._tasks() if _is_call(task) and any(key == RETURN for key, _ in task.writes)]

    def next(self) -> list[str]:
        loop = self._loop
        return next_nodes(loop.checkpoint, loop.nodes, loop.channels, loop.managed)

    def stops_between(self, ran: list[str], following: list[str]) -> bool:
        """Whether `interrupt_after` or `interrupt_before` will stop it here."""
        pairs = (self._loop.interrupt_after, ran), (self._loop.interrupt_before, following)
        return any(
            name != START if chosen == "*" else name in (chosen or ()) for chosen, nodes in pairs for name in nodes
        )

    def _tasks(self) -> list[Any]:
        return list(getattr(self._loop, "tasks", {}).values())


class Watcher(Protocol):
    def is_ours(self, checkpointer: Any) -> bool: ...
    def calling(self, nodes: list[str], channels: list[str], input: Any, config: Any) -> Any: ...
    def entered(self, loop: Loop, call: Any) -> Any: ...
    def checkpointing(self, loop: Loop, scope: Any, source: str) -> None: ...
    def left(self, scope: Any) -> None: ...
    def running(self, task: RunningTask) -> AbstractContextManager[None]: ...
    def draws_no_random(self, call: Any) -> bool: ...
    def interrupted(self, interruption: Interruption) -> Any: ...
    def is_held(self, task: RunningTask) -> bool: ...
    def hold(self, task: RunningTask) -> AbstractContextManager[Change]: ...
    async def hold_later(self, task: RunningTask) -> AbstractContextManager[Change]: ...


@dataclasses.dataclass(frozen=True)
class RunningTask:
    id: str
    name: str
    namespace: str
    is_call: bool
    checkpointer: Any
    answers: Callable[[], list[Any]]
    input: Any
    path: str  # names it within its step, in any run


@dataclasses.dataclass(frozen=True)
class Change:
    """How a person has a task run: on this input or, with a list of one, not at all but with that result."""

    input: Any
    result: list[Any] = dataclasses.field(default_factory=list)
    writes: list[tuple[str, Any]] | None = None  # recorded ones, in place of the node and its edges


class Interruption:
    """One call of `interrupt()`. LangGraph's own function still builds the question and checks the answer."""

    def __init__(self, plain: Callable[[], Any], config: Any) -> None:
        self._plain, self._config, self._conf = plain, config, config[names.CONF]
        self._scratchpad = self._conf[names.CONFIG_KEY_SCRATCHPAD]

    def next_position(self) -> int:
        return int(self._scratchpad.interrupt_counter())

    def stored(self, position: int) -> list[Any]:
        """The answer that the task's own list has there, if any."""
        return list(self._scratchpad.resume[position : position + 1])

    def unanswered(self) -> Any:
        try:
            self._call([])
        except GraphInterrupt as error:
            return error.args[0][0]

    def named(self, interrupt: Any, key: str) -> Any:
        place = ascii([self._conf[names.CONFIG_KEY_CHECKPOINT_NS], key])
        return dataclasses.replace(interrupt, id=hashlib.sha256(place.encode()).hexdigest()[:32])

    def answered(self, answer: Any, position: int | None) -> Any:
        """With a position it also goes on the task's list, from which a fork inside the task gets it."""
        checked, given = self._call([answer]), self._scratchpad.resume
        if position is not None and position <= len(given):
            given[position : position + 1] = [answer]
            self._conf[names.CONFIG_KEY_SEND]([(RESUME, given[: position + 1])])
        return checked

    def _call(self, answers: list[Any]) -> Any:
        own = {"resume": answers, "interrupt_counter": lambda: 0, "get_null_resume": lambda consume=False: None}
        scratchpad = dataclasses.replace(self._scratchpad, **own)
        conf = {**self._conf, names.CONFIG_KEY_SCRATCHPAD: scratchpad, names.CONFIG_KEY_SEND: lambda writes: None}
        config: Any = {**self._config, names.CONF: conf}
        token = var_child_runnable_config.set(config)
        try:
            return self._plain()
        finally:
            var_child_runnable_config.reset(token)


def whole(channel: Any) -> Any:
    if isinstance(channel, DeltaChannel) or type(channel).__name__ == "TranscriptChannel":
        return channel.get() if channel.is_available() else MISSING
    return channel.checkpoint()


def has_default(channel: Any) -> bool:
    return whole(channel.from_checkpoint(MISSING)) is not MISSING


def next_nodes(checkpoint: Any, nodes: Any, channels: Any, managed: Any) -> list[str]:
    tasks = _algo.prepare_next_tasks(
        checkpoint, [], nodes, channels, managed, {names.CONF: {}}, 0, 1, for_execution=False
    )
    return [task.name for task in tasks.values()]


def retrigger(
    graph: Any, checkpoint: Any, writes: list[tuple[str, Any]], version: Any
) -> tuple[dict[str, Any], list[str]]:
    """Applies routing writes to a checkpoint. Returns every channel's value, and the nodes that run next."""
    held = {name: at for name, at in checkpoint["channel_versions"].items() if name in checkpoint["channel_values"]}
    whole_values: Any = {**checkpoint, "channel_versions": held}  # so that no channel looks for a history
    channels, managed = _checkpoint.channels_from_checkpoint(graph.channels, whole_values)
    routing = _algo.PregelTaskWrites((), "__route__", writes, [names.PUSH])
    plumbing = {name: channel for name, channel in channels.items() if name.startswith(PLUMBING)}
    _algo.apply_writes(checkpoint, plumbing, [routing], version, graph.trigger_to_nodes)
    del checkpoint["versions_seen"][routing.name]
    checkpoint["updated_channels"] = None
    values = {name: value for name, channel in plumbing.items() if (value := whole(channel)) is not MISSING}
    return values, next_nodes(checkpoint, graph.nodes, channels, managed)


def restore(
    graph: Any,
    checkpoint: Any,
    place: tuple[str, int],
    history: Callable[[str], Any],
    updates: list[tuple[str, Any]],
    version: Any,
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """The channels of a checkpoint that another saver wrote, and the id and name of each task that runs next.

    `place` is its namespace and step. `updates` came with a `Command`. The checkpoint is migrated in place.
    """
    graph._migrate_checkpoint(checkpoint)
    config: Any = {names.CONF: {names.CONFIG_KEY_CHECKPOINT_NS: place[0]}}
    saver: Any = types.SimpleNamespace(
        get_delta_channel_history=lambda config, channels: {it: history(it) for it in channels}
    )
    channels, managed = _checkpoint.channels_from_checkpoint(graph.channels, checkpoint, saver=saver, config=config)
    if updates:
        given = _algo.PregelTaskWrites((), names.INPUT, updates, [])
        _algo.apply_writes(checkpoint, channels, [given], version, graph.trigger_to_nodes)
    tasks = _algo.prepare_next_tasks(
        checkpoint, [], graph.nodes, channels, managed, config, place[1] + 1, place[1] + 3, for_execution=False
    )
    return dict(channels), [(task.id, task.name) for task in tasks.values()]


def values_of(channels: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, channel in channels.items() if (value := whole(channel)) is not MISSING}


def untracked_in(channels: dict[str, Any]) -> list[str]:
    return [name for name, channel in channels.items() if isinstance(channel, UntrackedValue)]


def managed_values(graph: Any, step: int, budget_from: int, limit: int | None) -> dict[str, Any]:
    """`RemainingSteps` and the like, as they were during a step."""
    scratchpad = types.SimpleNamespace(step=step, stop=budget_from + (limit or DEFAULT_RECURSION_LIMIT) + 1)
    return {name: manager.get(scratchpad) for name, manager in graph.builder.managed.items()}


def is_resuming(config: Any) -> bool:
    return bool(config[names.CONF].get(names.CONFIG_KEY_RESUMING))


def checkpointer_of(config: Any) -> Any:
    return config.get(names.CONF, {}).get(names.CONFIG_KEY_CHECKPOINTER)


def next_slot(config: Any) -> int | None:
    """LangGraph numbers the graphs that one task calls in the order that they start."""
    scratchpad = config[names.CONF].get(names.CONFIG_KEY_SCRATCHPAD)
    return scratchpad.subgraph_counter() if scratchpad else None


def _in_slot(config: Any, index: int) -> Any:
    conf = config[names.CONF]
    scratchpad = dataclasses.replace(conf[names.CONFIG_KEY_SCRATCHPAD], subgraph_counter=lambda: index)
    return {**config, names.CONF: {**conf, names.CONFIG_KEY_SCRATCHPAD: scratchpad}}


def _is_call(task: Any) -> bool:
    return task.path[0] == names.PUSH and task.path[-1] is True


_OWN_RANDOM: ContextVar[bool] = ContextVar("own_random", default=False)


class _IdRandom:
    """Checkpoint ids draw from the global generator, which a smolagents agent must find untouched."""

    def getrandbits(self, bits: int) -> int:
        return random.SystemRandom().getrandbits(bits) if _OWN_RANDOM.get() else random.getrandbits(bits)


def install(watcher: Watcher) -> None:
    """Hooks the loop of every graph in this process. Graphs on other checkpointers are left alone."""
    base: Any = _loop.PregelLoop
    checkpoint_ids.random = _IdRandom()  # type: ignore[assignment, attr-defined]

    def hook(owner: Any, name: str) -> Callable[[Any], None]:
        original = getattr(owner, name)

        def replace(wrapper: Any) -> None:
            setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: wrapper(original, *args, **kwargs)))

        return replace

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
        return (*settings[:-1], "sync") if watcher.is_ours(settings[4]) else settings

    @hook(base, "__init__")
    def _(original: Any, loop: Any, input: Any, **kwargs: Any) -> None:
        loop.forkpoint_call = loop.forkpoint_scope = None
        if watcher.is_ours(kwargs["checkpointer"]):
            call = watcher.calling(list(kwargs["nodes"]), list(kwargs["specs"]), input, kwargs["config"])
            loop.forkpoint_call = call
            if names.CONFIG_KEY_SCRATCHPAD in kwargs["config"][names.CONF]:
                kwargs["config"] = _in_slot(kwargs["config"], call.slot.index)
        original(loop, input, **kwargs)

    @hook(base, "_first")
    def _(original: Any, loop: Any, **kwargs: Any) -> Any:
        if loop.forkpoint_call is not None:
            loop.forkpoint_scope = watcher.entered(Loop(loop), loop.forkpoint_call)
            loop.stack.callback(watcher.left, loop.forkpoint_scope)
            if isinstance(loop, _loop.SyncPregelLoop):
                loop.submit = types.MethodType(_saving_at_once, loop.submit)  # the runner wants a method
        try:
            return original(loop, **kwargs)
        except BaseException:
            if loop.forkpoint_scope is not None:
                watcher.left(loop.forkpoint_scope)
            raise

    @hook(base, "_put_checkpoint")
    def _(original: Any, loop: Any, metadata: Any) -> None:
        if loop.forkpoint_scope is not None:
            watcher.checkpointing(Loop(loop), loop.forkpoint_scope, metadata["source"])
        with ids_of(loop):
            original(loop, metadata)

    # LangGraph takes the first step without waiting for the input's checkpoint.
    @hook(_loop.SyncPregelLoop, "__enter__")
    def _(original: Any, loop: Any) -> Any:
        with ids_of(loop):
            original(loop)
        if loop.forkpoint_scope is not None and hasattr(loop, "_put_checkpoint_fut"):
            loop._put_checkpoint_fut.result()
        return loop

    @hook(_loop.AsyncPregelLoop, "__aenter__")
    async def _(original: Any, loop: Any) -> Any:
        await original(loop)
        if loop.forkpoint_scope is not None and hasattr(loop, "_put_checkpoint_fut"):
            await loop._put_checkpoint_fut
        return loop

    @hook(_runner, "run_with_retry")
    def _(original: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
        with watcher.running(running := _running(task)):
            if not watcher.is_held(running):
                return original(task, *args, **kwargs)
            with watcher.hold(running) as change:
                return original(_changed(task, change), *args, **kwargs)

    @hook(_runner, "arun_with_retry")
    async def _(original: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
        with watcher.running(running := _running(task)):
            if not watcher.is_held(running):
                return await original(task, *args, **kwargs)
            with await watcher.hold_later(running) as change:
                return await original(_changed(task, change), *args, **kwargs)

    # The user's code is imported later, and so finds this one.
    @hook(langgraph.types, "interrupt")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        config = var_child_runnable_config.get() or {}
        if not watcher.is_ours(checkpointer_of(config)):
            return original(*args, **kwargs)
        return watcher.interrupted(Interruption(lambda: original(*args, **kwargs), config))


def _saving_at_once(submit: Any, work: Any, *args: Any, **kwargs: Any) -> Any:
    """The loop waits for the saver anyway, and handing over to a thread costs more than the saving."""
    if getattr(work, "__name__", "") not in _SAVING:
        return submit(work, *args, **kwargs)
    done: Future[Any] = Future()
    done.set_result(work(*args, **{name: it for name, it in kwargs.items() if not name.startswith("__")}))
    return done


def _changed(task: Any, change: Change) -> Any:
    """A result goes through the node's own writers, so its reducers and edges apply."""
    if (writes := change.writes) is not None:

        def write(input: Any) -> Any:
            task.config[names.CONF][names.CONFIG_KEY_SEND]([it for it in writes if it[0] != names.NO_WRITES])
            return dict(writes).get(RETURN)

        return dataclasses.replace(task, proc=RunnableLambda(write))
    if not change.result:
        return dataclasses.replace(task, input=change.input)
    stand_in, writers = RunnableLambda(lambda _: change.result[0]), task.proc.steps[1:]
    return dataclasses.replace(task, proc=RunnableSeq(stand_in, *writers, name=task.name))


def _running(task: Any) -> RunningTask:
    def answers() -> list[Any]:
        return next((list(value) for key, value in reversed(list(task.writes)) if key == RESUME), [])

    namespace = task.config[names.CONF][names.CONFIG_KEY_CHECKPOINT_NS]
    return RunningTask(
        task.id,
        task.name,
        namespace,
        _is_call(task),
        checkpointer_of(task.config),
        answers,
        task.input,
        _algo.task_path_str(task.path),
    )
