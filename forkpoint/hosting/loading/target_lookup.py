"""Finds what a target names, and says what to do when that fails."""

from __future__ import annotations

import functools
import re
import sys
import traceback
from collections.abc import Callable
from typing import Any

from forkpoint.errors import ForkpointError, LoadError, nearest
from forkpoint.hosting.loading import programs, project_import, recorded_agents, scripts, store_index
from forkpoint.hosting.loading.agent_setup import FoundTarget, kind_of
from forkpoint.hosting.loading.scripts import ScriptCall
from forkpoint.hosting.loading.target import Target
from forkpoint.integrations.files.barrier.write_barrier import WriteBarrier
from forkpoint.integrations.loaded_agent import AsyncRunner
from forkpoint.integrations.mcp.connections import server_error_in
from forkpoint.recording import tracebacks


def load(target: Target, serve: Callable[[FoundTarget], None]) -> None:
    """Calls `serve` once: after the import, or inside the script's own call to its agent."""
    if target.is_recorded:
        with programs.refusing_servers(target):
            recorded_agents.load(target)
        serve(FoundTarget(target, None, AsyncRunner(None)))
        return
    project_import.prepare(target)
    name = project_import.module_name(target)
    failed: list[LoadError] = []

    def serve_call(call: ScriptCall) -> None:
        stop_watching()
        try:
            found = _found_in_call(target, sys.modules.get(name), call)
        except LoadError as error:
            failed.append(error)  # raised below, where the script cannot catch it
        else:
            serve(found)

    try:
        with programs.refusing_servers(target) as stop_watching, scripts.catching(serve_call):
            module = project_import.import_target(target)
    except scripts.ScriptFinished:
        if failed:
            raise failed[0] from None
        return
    serve(FoundTarget(target, _named(target, module), AsyncRunner(None), None, module, store_index.load(target)))


def _found_in_call(target: Target, module: Any, call: ScriptCall) -> FoundTarget:
    subject = call.subject
    if subject is None:
        try:
            subject = _named(target, module)
        except LoadError as error:
            raise LoadError(f"The code asks for input before its agent is there to be found. {error}") from error
    elif target.attribute:
        try:
            subject = _named(target, module)
        except LoadError as error:
            raise LoadError(
                f"The code runs an agent while it is imported, before {target.attribute!r} is defined. Put that call"
                f' under `if __name__ == "__main__":`, or give the file with no name to debug that call. ({error})'
            ) from error
    own = subject is call.subject or kind_of(subject) is None
    call = call if own else ScriptCall(subject, loop=call.loop)
    return FoundTarget(target, subject, AsyncRunner(call.loop), call, module, store_index.load(target))


def _named(target: Target, module: Any) -> Any:
    names = vars(module) if module else {}
    agents = [name for name, value in names.items() if kind_of(value) and not name.startswith("_")]
    if target.attribute is None:
        if not agents:
            programs.refuse_unnamed(target, names)
        return names[_only_agent(target, {name: names[name] for name in agents})]
    try:
        subject = functools.reduce(getattr, target.attribute.split("."), module)
    except AttributeError:
        own = [
            name
            for name, value in names.items()
            if callable(value) and getattr(value, "__module__", "") == module.__name__
        ]
        raise LoadError(
            f"{target.source} has no {target.attribute!r}. {nearest(target.attribute, agents or own)}"
        ) from None
    programs.refuse_named(target, subject)
    return subject


def _only_agent(target: Target, agents: dict[str, Any]) -> str:
    members = [member for agent in agents.values() for member in getattr(agent, "managed_agents", {}).values()]
    runnable = [
        name
        for name, agent in agents.items()
        if not hasattr(agent, "compile") and not any(agent is it for it in members)
    ]
    names = runnable or list(agents)
    if len(names) == 1:
        return names[0]
    if names:
        raise LoadError(
            f"{target.source} runs no agent, and defines several: {', '.join(names)}."
            f" Name one, as in file.py:{names[-1]}."
        )
    raise LoadError(
        f"{target.source} neither runs nor defines a graph or an agent. Name a factory, as in file.py:make_graph,"
        " or record the program that runs it: forkpoint record -- COMMAND"
    )


def explain(error: BaseException) -> str:
    """The cause, the place and the remedy."""
    error = server_error_in(error) or error
    if isinstance(error, ForkpointError):
        return str(error)
    lines = [tracebacks.summary_of(error)]
    if isinstance(error, SyntaxError):
        lines = ["".join(traceback.format_exception_only(error)).rstrip()]
    elif frames := tracebacks.users_frames(error):
        lines.append(f"At {frames[-1].filename}, line {frames[-1].lineno}: {frames[-1].line}")
    return "\n".join([*lines, _remedy(error)])


def _remedy(error: BaseException) -> str:
    if refusal := WriteBarrier.of_process and WriteBarrier.of_process.explanation():
        return refusal
    if isinstance(error, ModuleNotFoundError):
        package = f"the package that has {error.name!r}" if error.name else "what is missing"
        return f"Install {package} into {sys.executable}, or choose another --python."
    wants_variable = isinstance(error, KeyError) and re.fullmatch(r"'[A-Z][A-Z0-9_]+'", str(error))
    if wants_variable or re.search(r"api.?key|credentials", str(error), re.IGNORECASE):
        return "Set the variable in the project's .env, or in the environment of the command."
    if isinstance(error, (SystemExit, EOFError)):
        return "The code exits before it runs its agent. Name the agent, as in file.py:agent."
    return "Fix it and save: the agent loads again by itself."
