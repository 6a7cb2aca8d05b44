"""From what a target names to the graph or agent for one run, with that run's settings."""

from __future__ import annotations

import asyncio
import functools
import inspect
import os
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.memory import InMemoryStore

from forkpoint.errors import InvalidError, LoadError
from forkpoint.hosting.loading import factories, programs, recorded_agents, server_settings, store_index
from forkpoint.hosting.loading.recorded_agents import RecordedAgent
from forkpoint.hosting.loading.run_resources import RunResources
from forkpoint.hosting.loading.scripts import FROM_SCRIPT, ScriptCall, suggested
from forkpoint.hosting.loading.target import Target
from forkpoint.integrations import versions
from forkpoint.integrations.loaded_agent import AsyncRunner, LoadedAgent
from forkpoint.masking import SECRETS, sealed_text


@dataclass(frozen=True)
class FoundTarget:
    """A graph, a builder, an agent, or a factory for one of them."""

    target: Target
    subject: Any
    runner: AsyncRunner
    call: ScriptCall | None = None
    module: Any = None
    index: Any = None  # for the Store, with its embeddings loaded


def kind_of(subject: Any) -> str | None:
    if isinstance(subject, (Pregel, StateGraph)):
        return "langgraph"
    smolagents = sys.modules.get("smolagents")
    return "smolagents" if smolagents and isinstance(subject, smolagents.MultiStepAgent) else None


@contextmanager
def open_agent(
    found: FoundTarget, config: dict[str, Any], context: Any, supplies: RunResources
) -> Iterator[LoadedAgent]:
    call, target = found.call, found.target
    config, context = sealed_text.unsealed(config), sealed_text.unsealed(context)
    SECRETS.learn_settings("config", config)
    SECRETS.learn_settings("context", context)
    script_config = (call.config if call else None) or {}
    config = _merged(script_config, _resolved(config, script_config, "config"))
    config["configurable"].setdefault("thread_id", supplies.thread)
    script_context = call.context if call else None
    SECRETS.learn_settings("script.context", script_context)
    context = script_context if context is None else _resolved(context, script_context, "context")
    SECRETS.learn_settings("config", config["configurable"])
    given = config["configurable"]
    recorded = RecordedAgent(target, found.runner, supplies, config) if supplies.recorded else None
    is_served = bool(target.project) and not recorded  # a recorded call has the settings that it was given
    if recorded:
        config, context = recorded.settings(config, context)
    elif target.is_recorded:
        raise LoadError(f"Only its own program can start {target.name}. {recorded_agents.remedy(target)}")
    if is_served:
        config, context = server_settings.mirrored(config, context)
    store, is_async = InMemoryStore(index=found.index), False
    with ExitStack() as stack:
        subject, is_store_in_use = found.subject, found.index is not None
        if recorded and target.is_recorded:
            subject = recorded.build()
        elif not kind_of(subject) and callable(subject):
            identified = server_settings.with_ids(config, target.name, supplies.run_id) if target.project else config
            factory = factories.FactoryCall(subject, bool(target.project), identified, context, store, supplies)
            with factory.surroundings():
                subject, is_async = _entered(factory.make(), found.runner, stack)
            is_store_in_use |= factory.has_store
            SECRETS.learn_environment()
        kind = kind_of(subject)
        if kind is None:
            programs.refuse_made(target, subject)
            raise LoadError(
                f"It leads to a value of type {type(subject).__name__}, not to a LangGraph graph or a smolagents agent."
            )
        versions.check(kind)
        subject = subject.compile() if isinstance(subject, StateGraph) else subject
        warnings: list[str] = []
        if kind == "langgraph" and is_store_in_use:
            subject, warnings = store_index.with_store(subject, store)
        if kind == "langgraph" and is_served:
            config, context, dropped = server_settings.fitted(subject, config, context, given)
            warnings += dropped
        if is_served and supplies.run_id:
            if supplies.session:
                supplies.session.given_run_id = supplies.run_id
            config = server_settings.with_ids(config, target.name, supplies.run_id)
        is_async |= bool(call and call.loop)
        options, read_input = call.options if call else {}, functools.partial(_input, call)
        notes: list[str] = []
        if recorded:
            subject = recorded.finish(subject, kind)
            is_async, options, notes = is_async or recorded.is_async, recorded.options, recorded.notes
            warnings += recorded.warnings
        yield LoadedAgent(kind, subject, config, context, is_async, found.runner, options, read_input, warnings, notes)


def _input(call: ScriptCall | None, given: Any) -> Any:
    return _resolved(sealed_text.unsealed(given), call.input if call else None, "input", environment=False)


def _merged(script: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    return {**script, **given, "configurable": {**script.get("configurable", {}), **given.get("configurable", {})}}


def _entered(made: Any, runner: AsyncRunner, stack: ExitStack) -> tuple[Any, bool]:
    """What a factory returned, awaited and entered, and whether that took an event loop."""
    is_async = inspect.isawaitable(made)
    made = runner.run(made) if is_async else made
    if kind_of(made):
        return made, is_async
    if hasattr(made, "__aenter__"):
        entered, leave = runner.run(_held_open(made))
        stack.callback(lambda: runner.run(leave()))
        return entered, True
    return (stack.enter_context(made) if hasattr(made, "__enter__") else made), is_async


async def _held_open(manager: Any) -> tuple[Any, Callable[[], Awaitable[None]]]:
    """One task enters it and leaves it, as anyio's task groups demand, and so MCP sessions."""
    entered, is_over = asyncio.get_running_loop().create_future(), asyncio.Event()

    async def hold() -> None:
        async with manager as value:
            entered.set_result(value)
            await is_over.wait()

    async def leave() -> None:
        is_over.set()
        await holding

    holding = asyncio.create_task(hold())
    await asyncio.wait([entered, holding], return_when=asyncio.FIRST_COMPLETED)
    if not entered.done():
        await holding
    return entered.result(), leave


def _resolved(given: Any, script: Any, path: str, environment: bool = True) -> Any:
    """Fills in `{"$env": NAME}`, and puts back the script's own objects where the form left them alone."""
    if script is not None and given == suggested(script):
        return script
    if isinstance(given, list):
        known = script if isinstance(script, (list, tuple)) else []
        return [
            _resolved(item, known[at] if at < len(known) else None, f"{path}.{at}", environment)
            for at, item in enumerate(given)
        ]
    if not isinstance(given, dict):
        return given
    if set(given) == {FROM_SCRIPT}:
        raise InvalidError(f"{path} was to come from the script, which no longer has a {given[FROM_SCRIPT]} there.")
    if environment and set(given) == {"$env"}:
        name = str(given["$env"])
        if name not in os.environ:
            raise InvalidError(f"{path} names the variable {name}, which the agent's environment does not have.")
        SECRETS.learn_variable(name, os.environ[name], path.rpartition(".")[2])
        return os.environ[name]
    fields = script if isinstance(script, dict) else {}
    return {key: _resolved(item, fields.get(key), f"{path}.{key}", environment) for key, item in given.items()}
