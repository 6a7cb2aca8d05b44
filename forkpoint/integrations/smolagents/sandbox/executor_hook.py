"""Puts the sandbox in the place of smolagents' own interpreter.

It changes the classes, not the agents, so it holds for an agent that Forkpoint never sees being made or started.
"""

from __future__ import annotations

import sys
from typing import Any, NoReturn

from smolagents import CodeAgent, PythonInterpreterTool
from smolagents import local_python_executor as executors
from smolagents.remote_executors import RemotePythonExecutor

from forkpoint.errors import InvalidError
from forkpoint.integrations.smolagents import internals
from forkpoint.integrations.smolagents.sandbox import monty_worker, saved_sandbox
from forkpoint.integrations.smolagents.sandbox.code_block import CodeBlock

USUAL_SECONDS = 30
UNLIMITED_SECONDS = 600  # for an agent that sets no limit


def switch_on() -> None:
    patches = internals.PATCHES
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
    if not isinstance(executor, RemotePythonExecutor) and type(executor).__call__ is not _execute:
        raise InvalidError(
            f"This run is sandboxed, and {type(executor).__name__} would run code in its own way, outside the sandbox."
            " Use the default executor or a RemotePythonExecutor, or start the run without the sandbox."
        )


def _seconds(owner: Any) -> float:
    return float(getattr(owner, "timeout_seconds", USUAL_SECONDS) or UNLIMITED_SECONDS)


def _execute(executor: Any, code_action: str) -> Any:
    saved_sandbox.admit(
        executor.state, executor.custom_tools
    )  # a fork of a run that was not sandboxed has some waiting
    tools = {
        name: tool
        for name, tool in (executor.static_tools or {}).items()
        if not internals.is_builtin(name) and name not in executor.additional_functions
    }
    return CodeBlock(code_action, executor.state, tools, executor.max_print_outputs_length).run(_seconds(executor))


def _send_variables(executor: Any, variables: dict[str, Any]) -> None:
    executor.state.update({name: value for name, value in variables.items() if name != internals.SANDBOX})
    saved_sandbox.admit(executor.state, executor.custom_tools)


def _interpret(tool: Any, code: str) -> str:
    done = CodeBlock(code, {}, {}, executors.DEFAULT_MAX_LEN_OUTPUT).run(_seconds(tool))
    return f"Stdout:\n{done.logs}\nOutput: {done.output}"


def _with_true_imports(plain: Any) -> Any:
    """The prompt lists those of the agent's imports that Monty has."""

    def initialize_system_prompt(agent: Any) -> Any:
        if not internals.interpreter_of(agent) and hasattr(agent, "python_executor"):
            return plain(agent)
        allowed = agent.authorized_imports
        names = sys.stdlib_module_names if "*" in allowed else {name.removesuffix(".*") for name in allowed}
        agent.authorized_imports = monty_worker.importable(tuple(sorted(it for it in names if not it.startswith("_"))))
        try:
            return plain(agent)
        finally:
            agent.authorized_imports = allowed

    return initialize_system_prompt
