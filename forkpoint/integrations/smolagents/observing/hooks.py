"""Follows an agent's loop through the events that it yields."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from smolagents import MultiStepAgent, RunResult

from forkpoint.integrations.patches import Patches
from forkpoint.integrations.smolagents import class_wrappers, internals
from forkpoint.integrations.smolagents.driver_state import Progress
from forkpoint.integrations.smolagents.observing.agents import AgentObserver, last_checkpoint
from forkpoint.recording.context import here
from forkpoint.recording.guest_session import AgentCall, Begin, GuestSession, SkippedCall, is_top_level

Events = Generator[Any, None, None]

_INPUT = ("task", "additional_args", "images", "max_steps")


@dataclass
class _Run:
    """One call of an agent's `run`. With `stream=True` it returns before the loop begins."""

    agent: Any
    given: dict[str, Any]
    is_open: bool = True
    ended: AgentObserver | None = None  # of a loop that has come to its end

    def end(self, error: BaseException | None, answer: list[Any]) -> None:
        self.is_open = False
        self.end_loop(error, answer)

    def end_loop(self, error: BaseException | None, answer: list[Any]) -> None:
        observer, self.ended = self.ended, None
        if observer:
            observer.end(error, answer)


_RUN: ContextVar[_Run | None] = ContextVar("agent_run", default=None)
_OBSERVER: ContextVar[AgentObserver | None] = ContextVar("agent_observer", default=None)
_LONG_LIVED: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by id, oldest first


def patch(patches: Patches, begin: Begin) -> None:
    patches.wrap(MultiStepAgent, "__init__", _noting_agent)
    _note_runs(patches, MultiStepAgent)

    def on_subclass(kind: type, /, **options: Any) -> None:
        super(MultiStepAgent, kind).__init_subclass__(**options)
        _note_runs(patches, kind)

    patches.replace(MultiStepAgent, "__init_subclass__", classmethod(on_subclass))
    internals.observe_loop(patches, functools.partial(_observed_loop, patches, begin))


def _note_runs(patches: Patches, kind: Any) -> None:
    if inspect.isfunction(run := vars(kind).get("run")) and not inspect.iscoroutinefunction(run):
        patches.wrap(kind, "run", _noting_run)
    for subclass in kind.__subclasses__():
        _note_runs(patches, subclass)


def _noting_agent(original: Any) -> Any:
    def make(agent: Any, *args: Any, **kwargs: Any) -> None:
        original(agent, *args, **kwargs)
        if here().task is None:
            _LONG_LIVED[id(agent)] = agent

    return make


def _identity_of(agent: Any) -> str:
    """As `long_lived_agents` will name it in a fork's process."""
    name = agent.name or type(agent).__name__
    alike = [it for it in reversed([*_LONG_LIVED.values()]) if (it.name or type(it).__name__) == name]
    return next((f"{name} {at}" for at, it in enumerate(alike, 1) if it is agent), "")


def _noting_run(original: Any) -> Any:
    """A subclass's `run` may change the task and the answer, so the outermost one has the program's."""
    signature = inspect.signature(original)

    def run(agent: Any, *args: Any, **kwargs: Any) -> Any:
        if (outer := _RUN.get()) and outer.agent is agent:
            return original(agent, *args, **kwargs)
        given = {**kwargs, **signature.bind(agent, *args, **kwargs).arguments}
        task = {"task": args[0]} if args else {}
        noted = _Run(agent, task | {name: given[name] for name in _INPUT if given.get(name) is not None})
        token = _RUN.set(noted)
        try:
            answer = original(agent, *args, **kwargs)
        except BaseException as error:
            noted.end(error, [])
            raise
        finally:
            _RUN.reset(token)
        noted.end(None, [answer.output if isinstance(answer, RunResult) else answer])
        return answer

    return run


def _observed_loop(patches: Patches, begin: Begin, original: Any) -> Any:
    def run_stream(agent: Any, task: str, max_steps: int, images: Any = None) -> Events:
        noted = _RUN.get()
        run = noted if noted and noted.agent is agent else _Run(agent, {}, is_open=False)
        return events_of(run, task, Progress(max_steps, images), original(agent, task, max_steps, images))

    def events_of(run: _Run, asked: str, progress: Progress, events: Events) -> Events:
        run.end_loop(None, [])  # a subclass's `run` is trying again
        session, task, agent, given = here().session, here().task, run.agent, {"task": asked, **run.given}
        if is_top_level():
            follows = functools.partial(last_checkpoint, agent)
            session, task = begin(lambda: AgentCall("smolagents", agent, given, follows=follows())), None
            if session is None:
                yield from _skipped(events)
                return
        elif not (isinstance(session, GuestSession) and session.is_open and task):
            yield from events
            return
        observer = AgentObserver(session, agent, task)
        with session.guard():
            class_wrappers.wrap_classes(agent.model)
            internals.observe_steps(patches, agent, _observed_step)
            observer.begin(_identity_of(agent) if task else "", progress)
        yield from _followed(run, observer, events)

    return run_stream


def _skipped(events: Events) -> Events:
    call = SkippedCall()
    try:
        yield from _each_within(call.entered, events)
    finally:
        call.has_ended = True


def _followed(run: _Run, observer: AgentObserver, events: Events) -> Events:
    try:
        yield from _each_within(functools.partial(observer.entered, _OBSERVER), events, observer.hear)
    except BaseException as error:
        observer.end(error, [])
        raise
    run.end_loop(None, [])  # the agent has called itself
    run.ended = observer
    if not run.is_open:
        run.end_loop(None, [])


def _observed_step(original: Any) -> Any:
    def step_stream(agent: Any, memory_step: Any) -> Any:
        observer, events = _OBSERVER.get(), original(agent, memory_step)
        is_ours = observer and observer.agent is agent and observer.begin_step(memory_step)  # `super()` gets here too
        return steps_of(observer, events) if observer and is_ours else events

    def steps_of(observer: AgentObserver, events: Events) -> Events:
        try:
            yield from _each_within(functools.partial(observer.entered, _OBSERVER), events)
        except Exception as error:
            observer.step_failed(error)
            raise

    return step_stream


def _each_within(
    surroundings: Callable[[], AbstractContextManager[None]], events: Any, hear: Callable[[Any], None] | None = None
) -> Events:
    """What the reader does between two events is no part of the step."""
    events = iter(events)
    try:
        while True:
            with surroundings():
                try:
                    event = next(events)
                except StopIteration:
                    return
            if hear:
                hear(event)
            yield event
    finally:
        if hasattr(events, "close"):
            events.close()
