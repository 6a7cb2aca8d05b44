"""The job in reorder_job.py, as a CodeAgent."""

from example_models import LABEL, Prompt, Reply, agent_model
from reorder_job import QUESTION, answer_to, item_in, levels
from smolagents import CodeAgent, tool

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"task": QUESTION}


@tool  # type: ignore[untyped-decorator]
def check_stock(item: str) -> dict[str, int]:
    """Returns the target, on_hand and on_order counts of an item.

    Args:
        item: lamp or desk.
    """
    return levels(item)


def script(prompt: Prompt) -> Reply:
    if answer := answer_to(prompt):
        return Reply(f"Thought: The levels give the answer.\n<code>\nfinal_answer({answer!r})\n</code>")
    return Reply(f"Thought: I will check the stock.\n<code>\nprint(check_stock({item_in(prompt)!r}))\n</code>")


agent = CodeAgent(
    [check_stock], agent_model(script), instructions="You keep a shop's stock at its target.", stream_outputs=True
)
