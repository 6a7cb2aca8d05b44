"""Steps a small agent as a run would, to see whether the hooks fit an untested release of smolagents."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from smolagents import ChatMessage, CodeAgent, LogLevel, MessageRole, Model
from smolagents.agents import ActionOutput
from smolagents.memory import ActionStep, FinalAnswerStep, ToolCall
from smolagents.monitoring import Timing

from forkpoint.integrations.self_check import expect, trying
from forkpoint.integrations.smolagents import (
    driver,  # noqa: F401  # the driver imports every name that a run needs
    internals,  # the driver imports every name that a run needs
)

_CODE = "def double(x):\n    return 2 * x\nfinal_answer(double(21))"


class _Model(Model):  # type: ignore[misc]
    def generate(self, messages: Any, **options: Any) -> Any:
        return ChatMessage(MessageRole.ASSISTANT, f"<code>\n{_CODE}\n</code>")


def run() -> None:
    """Raises a `MisfitError` that names the hook. It leaves smolagents patched."""
    internals.replace_loop(_steps)
    with trying("The hook on MultiStepAgent._run_stream"):
        answer = CodeAgent([], _Model(), verbosity_level=LogLevel.OFF).run("Work.")
    expect("The hook on MultiStepAgent._run_stream", answer, "stepped 42")


def _steps(agent: Any, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
    agent.step_number = 1
    with trying("The use of _generate_planning_step"):
        expect("The use of _generate_planning_step", _CODE in list(internals.plan(agent, task))[-1].plan, True)
    with trying("The use of _step_stream"):
        step, interpreter = ActionStep(1, Timing(time.time())), internals.interpreter_of(agent)
        assert interpreter
        events = internals.step(agent, step)
        announced = next(event for event in events if isinstance(event, ToolCall))
        expect("The use of _step_stream", (announced.arguments, "double" in interpreter.functions), (_CODE, False))
        answer = next(event.output for event in events if isinstance(event, ActionOutput) and event.is_final_answer)
    with trying("The use of _finalize_step"):
        internals.finalize(agent, step)
    with trying("The use of the executor's functions"):
        parts = internals.function_parts(interpreter.functions["double"])
        expect("The use of the executor's functions", parts and internals.rebuild_function(*parts)(4), 8)
    yield FinalAnswerStep(f"stepped {answer}")
