"""Graphs whose code calls a tool's own function. Each function prints that it ran, and runs a command."""

import asyncio
import functools
import subprocess
from typing import Annotated, Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool, tool
from langgraph.graph import START, StateGraph
from langgraph.prebuilt import InjectedState


class State(TypedDict, total=False):
    amount: int
    user: str
    note: str
    paid: Any


def pay(amount, to="ann"):
    print(f"ran refund {amount} {to}")
    if amount < 0:
        raise ValueError("nothing to refund")
    return subprocess.run(["echo", f"paid {amount} to {to}"], capture_output=True, text=True).stdout.strip()


@tool
def refund(amount: int, to: str = "ann") -> str:
    """Pays money back."""
    return pay(amount, to)


@tool("refund")
async def refund_later(amount: int, to: str = "ann") -> str:
    """Pays money back."""
    return pay(amount, to)


@tool("refund")
def refund_user(amount: int, state: Annotated[dict, InjectedState], config: RunnableConfig) -> str:
    """Pays the user back."""
    return pay(amount * config["configurable"].get("times", 1), state["user"])


@tool("refund", response_format="content_and_artifact")
def refund_with_receipt(amount: int) -> tuple:
    """Pays money back."""
    return pay(amount), {"receipt": amount}


@tool
def settle(amount: int) -> str:
    """Uses another tool's function."""
    return refund.func(amount)


class Refund(BaseTool):
    name: str = "refund"
    description: str = "Pays money back."

    def _run(self, amount: int, to: str = "ann") -> str:
        return pay(amount, to)


class CheckedRefund(Refund):
    def _run(self, amount: int, to: str = "ann") -> str:
        return super()._run(amount, to)

    async def _arun(self, amount: int, to: str = "ann") -> str:
        return self._run(amount, to)


def smol_tool(is_subclass=False):
    from smolagents import Tool, tool

    @tool
    def refund(amount: int) -> str:
        """Pays money back.

        Args:
            amount: How much.
        """
        return pay(amount)

    class SmolRefund(Tool):
        name, description, output_type = "refund", "Pays money back.", "string"
        inputs = refund.inputs

        def forward(self, amount: int) -> str:
            return pay(amount)

    return SmolRefund() if is_subclass else refund


def generated(amount):
    """smolagents gives generated code the tool itself only as a variable."""
    import agent_shapes

    agent = agent_shapes.coder("pay = desk.forward", f"final_answer(pay({amount}))")
    agent.state["desk"] = agent.tools["refund"] = smol_tool()
    return str(agent.run("Work."))


TAKEN_EARLY = refund.func
DIRECTLY = {
    "func": lambda amount: refund.func(amount),
    "by name": lambda amount: refund.func(amount=amount),
    "taken early": TAKEN_EARLY,
    "in a thread": lambda amount: asyncio.run(asyncio.to_thread(functools.partial(refund.func, amount))),
    "coroutine": lambda amount: asyncio.run(refund_later.coroutine(amount)),
    "stock _run": lambda amount: refund._run(amount, config={}),
    "_run": lambda amount: CheckedRefund()._run(amount),
    "_arun": lambda amount: asyncio.run(CheckedRefund()._arun(amount)),
    "inherited _arun": lambda amount: asyncio.run(Refund()._arun(amount)),
    "simple": lambda amount: Tool("refund", pay, "Pays.", args_schema=refund.args_schema).func(amount),
    "pair": lambda amount: list(refund_with_receipt.func(amount)),
    "forward": lambda amount: smol_tool().forward(amount),
    "subclass's forward": lambda amount: smol_tool(is_subclass=True).forward(amount),
    "generated": generated,
}
AS_A_TOOL = {
    "invoke": lambda amount: refund.invoke({"amount": amount}),
    "ainvoke": lambda amount: asyncio.run(CheckedRefund().ainvoke({"amount": amount})),
    "made anew": lambda amount: StructuredTool.from_function(refund.func).invoke({"amount": amount}),
    "smolagents": lambda amount: smol_tool()(amount),
}
WAYS = {**DIRECTLY, **AS_A_TOOL, "inside a tool": lambda amount: settle.invoke({"amount": amount})}


def one_node(node):
    return StateGraph(State).add_node("pay", node).add_edge(START, "pay").compile()


def make(settings):
    if "forward" in settings["way"] or settings["way"] in ("smolagents", "generated"):
        import agent_shapes  # noqa: F401  # a run wraps the classes of smolagents that exist as it starts

    def node(state):
        try:
            return {"paid": WAYS[settings["way"]](state["amount"])}
        except (ValueError, PermissionError) as error:
            return {"paid": repr(error)}

    return one_node(node)


def with_state(settings):
    return one_node(lambda state, config: {"paid": refund_user.func(state["amount"], state, config=config)})


graph = make({"way": "func"})
