"""Every private name of smolagents that Forkpoint uses. The contract tests guard them."""

from __future__ import annotations

import ast
import functools
import types
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from smolagents import CodeAgent, MultiStepAgent
from smolagents import local_python_executor as executors

from forkpoint.integrations.patches import Patches

PRINTED = "_print_outputs"
SANDBOX = "<sandbox>"  # Forkpoint's own entry, which no variable can be called
BOOKKEEPING = ("__name__", PRINTED, "_operations_count")

PATCHES = Patches()  # some are made only once the agent's own classes exist

plain_steps = MultiStepAgent._run_stream


def replace_loop(steps: Callable[..., Iterator[Any]]) -> None:
    """Takes over the loop inside `run`. All else in `run`, and in a subclass's, stays as it is."""
    PATCHES.replace(MultiStepAgent, "_run_stream", steps)


def observe_loop(patches: Patches, wrapper: Callable[[Any], Any]) -> None:
    patches.replace(MultiStepAgent, "_run_stream", patches.unshielded(MultiStepAgent._run_stream, wrapper))


def observe_steps(patches: Patches, agent: Any, wrapper: Callable[[Any], Any]) -> None:
    """Of the class from which the agent has its way to take a step."""
    owner: Any = next(it for it in type(agent).__mro__ if "_step_stream" in vars(it))
    if not hasattr(owner._step_stream, "observes"):
        hooked = patches.unshielded(owner._step_stream, wrapper)
        hooked.observes = True
        patches.replace(owner, "_step_stream", hooked)


def plan(agent: Any, task: str) -> Iterator[Any]:
    first = len(agent.memory.steps) == 1
    yield from agent._generate_planning_step(task, is_first_step=first, step=agent.step_number)


def step(agent: Any, memory_step: Any) -> Generator[Any, None, None]:
    """Calls the model, yields the calls that it asks for, then runs them."""
    yield from agent._step_stream(memory_step)


def before_each_code_step(check: Callable[[Any], None]) -> None:
    plain = CodeAgent._step_stream

    @functools.wraps(plain)
    def checked(agent: Any, memory_step: Any) -> Any:
        check(agent)
        return plain(agent, memory_step)

    PATCHES.replace(CodeAgent, "_step_stream", checked)


def finalize(agent: Any, memory_step: Any) -> None:
    agent._finalize_step(memory_step)


def check_answer(agent: Any, answer: Any) -> None:
    if agent.final_answer_checks:
        agent._validate_final_answer(answer)


def answer_at_max_steps(agent: Any, task: str) -> Any:
    return agent._handle_max_steps_reached(task)


def syntax_of(agent: Any) -> str | list[str]:
    """How a reply holds its action: as tool calls, as JSON, or between two tags."""
    if not isinstance(agent, CodeAgent):
        return "calls"
    return "json" if agent._use_structured_outputs_internally else list(agent.code_block_tags)


def keep_code_on_its_thread(find_clock: Callable[[], Callable[[], float] | None]) -> None:
    """The stock time limit runs code on another thread, which would lose the step's context.

    It never stops the code either: it waits for the end, then raises. So does this one, where there is a clock.
    """

    plain = executors.timeout

    def timeout(seconds: float) -> Any:
        if (clock := find_clock()) is None:
            return plain(seconds)

        def limit(work: Any) -> Any:
            @functools.wraps(work)
            def limited() -> Any:
                started = clock()
                try:
                    return work()
                finally:
                    if clock() - started > seconds:
                        raise executors.ExecutionTimeoutError(
                            f"Code execution exceeded the maximum execution time of {seconds} seconds"
                        )

            return limited

        return limit

    PATCHES.replace(executors, "timeout", timeout)


@dataclass(frozen=True)
class Interpreter:
    """The live parts of a local executor."""

    variables: dict[str, Any]
    functions: dict[str, Any]
    imports: list[str]
    tools: dict[str, Any] | None  # None when there is no agent, as while a fork is checked


def interpreter_of(agent: Any) -> Interpreter | None:
    executor = getattr(agent, "python_executor", None)
    if not isinstance(executor, executors.LocalPythonExecutor):
        return None
    return Interpreter(executor.state, executor.custom_tools, executor.authorized_imports, executor.static_tools or {})


def own_executor(agent: Any) -> str:
    """The class of an executor whose variables are out of reach, such as a remote one."""
    executor = getattr(agent, "python_executor", None)
    return "" if executor is None or interpreter_of(agent) else type(executor).__name__


def is_builtin(name: str) -> bool:
    return name in executors.BASE_PYTHON_TOOLS


def is_toolbox(value: Any) -> bool:
    """The copy of the tools that each block of code gets, and that its functions close over."""
    return type(value) is dict and value.get("print") is executors.custom_print


def toolbox(tools: dict[str, Any]) -> dict[str, Any]:
    def final_answer(*args: Any, **kwargs: Any) -> None:
        raise executors.FinalAnswerException(tools["final_answer"](*args, **kwargs))

    return {**tools, "final_answer": final_answer} if "final_answer" in tools else dict(tools)


def importable(module: types.ModuleType, imports: list[str]) -> Any:
    return executors.get_safe_module(module, imports)


def function_parts(function: types.FunctionType) -> tuple[Any, ...] | None:
    """The source and surroundings of a function that generated code defined."""
    code = function.__code__
    if code.co_filename != executors.__file__ or code.co_name not in ("new_func", "lambda_func"):
        return None
    held = dict(zip(code.co_freevars, (cell.cell_contents for cell in function.__closure__ or ()), strict=True))
    tree = held.get("func_def") or held["lambda_expression"]
    return ast.unparse(tree), held["state"], held["static_tools"], held["custom_tools"], held["authorized_imports"]


def rebuild_function(source: str, *surroundings: Any) -> Any:
    """Closes it over the new interpreter, so that it sees edited variables. Pickles name this function."""
    tree = ast.parse(source).body[0]
    if isinstance(tree, ast.Expr):
        return executors.evaluate_lambda(tree.value, *surroundings)
    return executors.create_function(tree, *surroundings)
