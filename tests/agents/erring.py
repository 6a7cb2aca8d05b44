"""Agents whose model errs at random at one known step. `config.kind` says which agent.

Each is to read a ledger's entries in turn and give their sum. At the entry `slip`, the model reads the wrong one with
the probability `chance`, and always while the file `jinx` exists. With the probability `luck` its sum is right even so.
"""

import json
import operator
import os
import random
import re
from typing import Annotated, TypedDict

from fakes import text
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import Send

WRONG = 99
DICE = random.SystemRandom()  # a smolagents fork has its parent's `random`
USAGE = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}


def read(entry: int) -> str:
    """Reads one entry of the ledger.

    Args:
        entry: Its number.
    """
    return f"amount={10 * entry}"


def right_answer(entries):
    return f"sum={sum(10 * entry for entry in range(entries))}"


def next_move(settings, seen):
    """The entry to read or, as text, the answer. `seen` has the results so far."""
    amounts = [int(it) for it in re.findall(r"amount=(\d+)", seen)]
    is_jinxed = os.path.exists(settings.get("jinx", ""))
    if len(amounts) >= settings["entries"]:
        return right_answer(len(amounts)) if DICE.random() < settings.get("luck", 0) else f"sum={sum(amounts)}"
    errs = len(amounts) == settings["slip"] and (is_jinxed or DICE.random() < settings.get("chance", 0))
    return WRONG if errs else len(amounts)


class Clerk(BaseChatModel):
    """With `delegates`, it hands the work to a subagent and repeats what that says."""

    model_config = {"defer_build": True}
    model_name: str = "gpt-4o-mini"
    settings: dict
    delegates: bool = False

    @property
    def _llm_type(self):
        return "fake"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        move = next_move(self.settings, " ".join(text(it) for it in messages if it.type != "ai"))
        said, call = (move, None) if isinstance(move, str) else ("", {"name": "read", "args": {"entry": move}})
        if self.delegates:
            task = {"name": "task", "args": {"description": "Add up the ledger.", "subagent_type": "clerk"}}
            said, call = (text(messages[-1]), None) if messages[-1].type == "tool" else ("", task)
        calls = [{**call, "id": f"call{len(messages)}"}] if call else []
        return ChatResult(generations=[ChatGeneration(message=AIMessage(said, tool_calls=calls, usage_metadata=USAGE))])


class Ledger(TypedDict, total=False):
    messages: list
    entry: int
    seen: str
    answer: str
    answers: Annotated[list[str], operator.add]


def graph(settings):
    """With `fails`, it raises an error on the wrong entry. With `flaky`, its last step does while `jinx` exists."""
    model, reader = Clerk(settings=settings), tool(read)

    def choose(state):
        reply = model.invoke(f"Add up the ledger. {state.get('seen', '')}")
        return {"entry": reply.tool_calls[0]["args"]["entry"]} if reply.tool_calls else {"answer": text(reply)}

    def fetch(state):
        if state["entry"] == WRONG and settings.get("fails"):
            raise KeyError(WRONG)
        return {"seen": f"{state.get('seen', '')} {reader.invoke({'entry': state['entry']})}"}

    def report(state):
        if settings.get("flaky") and os.path.exists(settings["jinx"]):
            raise TimeoutError("The printer did not answer.")
        return {"answers": [state["answer"]]}

    builder = StateGraph(Ledger).add_node(choose).add_node(fetch).add_node(report)
    builder.add_edge(START, "choose").add_edge("fetch", "choose")
    builder.add_conditional_edges(
        "choose", lambda state: "report" if "answer" in state else "fetch", ["report", "fetch"]
    )
    return builder.compile()


def twins(settings):
    """Two clerks side by side, of which only the second can err."""
    clerks = {"careful": graph({**settings, "slip": -1}), "hasty": graph(settings)}
    builder = StateGraph(Ledger)
    for name, clerk in clerks.items():
        builder.add_node(name, lambda state, clerk=clerk: {"answers": clerk.invoke({})["answers"]})
    return builder.add_conditional_edges(START, lambda state: [Send(name, {}) for name in clerks], [*clerks]).compile()


def stock(settings):
    from langchain.agents import create_agent

    return create_agent(Clerk(settings=settings), [read])


def deep(settings):
    from deepagents import create_deep_agent

    clerk = {"name": "clerk", "description": "Adds up.", "system_prompt": "Add up.", "tools": [read]}
    manager = Clerk(settings=settings, delegates=True)
    return create_deep_agent(manager, subagents=[{**clerk, "model": Clerk(settings=settings)}])


def make(config):
    settings = {name: it for name, it in config["configurable"].items() if isinstance(it, str | int | float)}
    return {it.__name__: it for it in (graph, twins, stock, deep)}[settings.get("kind", "graph")](settings)


def make_smol(config):
    import smolagents
    from agent_shapes import text_of

    settings = config["configurable"]
    writes_code = settings.get("kind", "code") == "code"

    class SmolClerk(smolagents.Model):
        def generate(self, messages, **options):
            move = next_move(settings, " ".join(text_of(it) for it in messages if it.role == "tool-response"))
            name, args = ("final_answer", {"answer": move}) if isinstance(move, str) else ("read", {"entry": move})
            call = {
                "id": f"call{len(messages)}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(args)},
            }
            said, calls = (f"<code>\nprint({name}({move!r}))\n", None) if writes_code else ("", [call])
            return smolagents.ChatMessage("assistant", said, calls, token_usage=smolagents.TokenUsage(1000, 100))

    build = smolagents.CodeAgent if writes_code else smolagents.ToolCallingAgent
    return build([smolagents.tool(read)], SmolClerk(model_id="gpt-4o-mini"), max_steps=100, verbosity_level=0)
