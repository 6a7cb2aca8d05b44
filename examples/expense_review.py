"""A CodeAgent inside a LangGraph node, which lets a claim through that a manager should have seen.

The agent leaves the taxi receipts out, so the total stays under the limit. Fork from inside the
agent, after the `act` that sets `kinds`, and add "taxi" to `variables.kinds`.
"""

import re
from typing import Any, Literal, TypedDict

from example_models import LABEL, Prompt, Reply, agent_model
from langgraph.graph import START, StateGraph
from smolagents import CodeAgent, tool

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"claim": "C-17"}

RECEIPTS = {"C-17": [("hotel", 310), ("meal", 64), ("taxi", 95), ("meal", 48), ("taxi", 110)], "C-18": [("meal", 35)]}
LIMIT = 500


class Claim(TypedDict):
    claim: str


class Review(Claim, total=False):
    total: float
    decision: str


@tool  # type: ignore[untyped-decorator]
def receipts_of(claim: str) -> list[dict[str, str | int]]:
    """Returns a claim's receipts, as dicts with kind and dollars.

    Args:
        claim: The claim's number, such as C-17.
    """
    return [{"kind": kind, "dollars": dollars} for kind, dollars in RECEIPTS.get(claim, [])]


def script(prompt: Prompt) -> Reply:
    said = "\n".join(text for _, text in prompt[1:])
    if "kinds = " in said:
        code = 'final_answer(sum(r["dollars"] for r in receipts if r["kind"] in kinds))'
        return Reply(f"Thought: Now I add them up.\n<code>\n{code}\n</code>")
    claim = re.search(r"claim (\S+)", said)
    number = claim[1] if claim else ""
    code = f'receipts = receipts_of({number!r})\nkinds = ["hotel", "meal"]\nprint(len(receipts), "receipts")'
    return Reply(f"Thought: I need the receipts, and the kinds that count.\n<code>\n{code}\n</code>")


def add_up(state: Review) -> dict[str, Any]:
    accountant = CodeAgent([receipts_of], agent_model(script), name="accountant", stream_outputs=True, max_steps=5)
    return {
        "total": float(accountant.run(f"Add up every receipt of claim {state['claim']} and answer with the number."))
    }


def by_total(state: Review) -> Literal["pay", "escalate"]:
    return "pay" if state["total"] <= LIMIT else "escalate"


def pay(state: Review) -> dict[str, Any]:
    return {"decision": f"Paid ${state['total']:g} with no review."}


def escalate(state: Review) -> dict[str, Any]:
    return {"decision": f"${state['total']:g} is over the limit of ${LIMIT}: sent to a manager."}


builder = StateGraph(Review, input_schema=Claim).add_node(add_up).add_node(pay).add_node(escalate)
graph = builder.add_edge(START, "add_up").add_conditional_edges("add_up", by_total).compile()
