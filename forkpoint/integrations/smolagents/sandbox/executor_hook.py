"""Puts the sandbox in the place of smolagents' own interpreter.

It changes the classes, not the agents, so it holds for an agent that Forkpoint never sees being made or started.
"""

from __future__ import annotations

import dataclasses
from typing import Any, NoReturn

from smolagents import CodeAgent, PythonInterpreterTool
from smolagents import local_python_executor as executors
from smolagents.remote_executors import RemotePythonExecutor
from smolagents.utils import truncate_content

from forkpoint.errors import InvalidError
from forkpoint.integrations.smolagents import internals
from forkpoint.integrations.smolagents.sandbox import backends
from forkpoint.integrations.smolagents.sandbox.protocol import Block, Sandbox, Variables

USUAL_SECONDS = 30
UNLIMITED_SECONDS = 600  # for an agent that sets no limit
_chosen = ""


def switch_on(kind: str) -> None:
    global _chosen
    _chosen, patches = kind, internals.PATCHES
    if patches.has(executors, "evaluate_ast"):
        return
    patches.replace(executors, "evaluate_ast", _refuse)  # all that smolagents interprets goes through it
    patches.replace(executors.LocalPythonExecutor, "__call__", _execute)
    patches.replace(executors.LocalPythonExecutor, "send_variables", _send_variables)
    patches.replace(PythonInterpreterTool, "forward", _interpret)
    patches.wrap(CodeAgent, "initialize_system_prompt", _with_true_imports)
    internals.before_each_code_step(_check_executor)


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise executors.InterpreterError("This run is sandboxed, so smolagents' own interpreter does not run in it.")


def _check_executor(agent: Any) -> None:
    executor = agent.python_executor
    if isinstance(executor, RemotePythonExecutor):
        return
    if type(executor).__call__ is not _execute:
        raise InvalidError(
            f"This run is sandboxed, and {type(executor).__name__} would run code in its own way, outside the sandbox."
            " Use the default executor or a RemotePythonExecutor, or start the run without the sandbox."
        )
    _sandbox(executor.state).prepare(executor.state)


def _seconds(owner: Any) -> float:
    return float(getattr(owner, "timeout_seconds", USUAL_SECONDS) or UNLIMITED_SECONDS)


def _sandbox(variables: Variables) -> Sandbox:
    if backends.kind_of(variables) not in (None, _chosen):
        raise InvalidError(
            "This agent ran while it was imported, in the server's sandbox, and the run asks for the other kind."
            " Start the run with the same kind."
        )
    return backends.named(_chosen)


def _admit(executor: Any) -> None:
    own = (*internals.BOOKKEEPING, internals.SANDBOX)
    waiting = {name: it for name, it in {**executor.custom_tools, **executor.state}.items() if name not in own}
    if waiting:
        _sandbox(executor.state).admit(executor.state, waiting)
    for name in waiting:
        executor.state.pop(name, None)
        executor.custom_tools.pop(name, None)


def _execute(executor: Any, code_action: str) -> Any:
    _admit(executor)  # a fork of a run that was not sandboxed has some waiting
    tools = {
        name: tool
        for name, tool in (executor.static_tools or {}).items()
        if not internals.is_builtin(name) and name not in executor.additional_functions
    }
    return _run(executor.state, Block(code_action, tools, _seconds(executor)), executor.max_print_outputs_length)


def _run(variables: Variables, block: Block, longest_print: int) -> Any:
    printed = variables[internals.PRINTED] = executors.PrintContainer()
    pieces: list[str] = []
    try:
        done = _sandbox(variables).run(variables, block, pieces)
    finally:
        printed.value = truncate_content("".join(pieces), max_length=longest_print)
    return dataclasses.replace(done, logs=printed.value)


def _send_variables(executor: Any, variables: dict[str, Any]) -> None:
    executor.state.update({name: value for name, value in variables.items() if name != internals.SANDBOX})
    _admit(executor)


def _interpret(tool: Any, code: str) -> str:
    done = _run({}, Block(code, {}, _seconds(tool)), executors.DEFAULT_MAX_LEN_OUTPUT)
    return f"Stdout:\n{done.logs}\nOutput: {done.output}"


def _with_true_imports(plain: Any) -> Any:
    """The prompt lists those of the agent's imports that the sandbox has."""

    def initialize_system_prompt(agent: Any) -> Any:
        if not internals.interpreter_of(agent) and hasattr(agent, "python_executor"):
            return plain(agent)
        allowed = agent.authorized_imports
        agent.authorized_imports = backends.named(_chosen).importable(allowed)
        try:
            return plain(agent)
        finally:
            agent.authorized_imports = allowed

    return initialize_system_prompt
