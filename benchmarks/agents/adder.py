"""A CodeAgent with small variables, whose model takes no time. Run as a script, it prints its seconds per step."""

import time
from typing import Any

from smolagents import ChatMessage, CodeAgent, Model, tool

STEPS = 30


class Adding(Model):
    def generate(self, messages: list[Any], **options: Any) -> ChatMessage:
        done = sum(message.role == "assistant" for message in messages)
        code = f"n{done} = {done}\nprint(n{done})" if done < STEPS - 1 else "final_answer(seconds())"
        return ChatMessage("assistant", f"Thought: Next.\n<code>\n{code}\n</code>")


def make() -> CodeAgent:
    ends: list[float] = []

    @tool
    def seconds() -> float:
        """Gives the time that a step has taken."""
        return (ends[-1] - ends[0]) / (len(ends) - 1)

    return CodeAgent(
        [seconds],
        Adding(),
        max_steps=STEPS,
        verbosity_level=-1,
        step_callbacks=[lambda step: ends.append(time.perf_counter())],
    )


if __name__ == "__main__":
    print(make().run("Add."))
