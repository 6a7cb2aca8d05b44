"""An agent that the tests of files change by editing its source. The shop's address is in SHOP."""

import json
import os
import sqlite3
import urllib.request
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

PROMPT = """You work at a desk.
Use refund.
Say why: broken."""


def send(path, body):
    with urllib.request.urlopen(os.environ["SHOP"] + path, json.dumps(body).encode()) as answer:
        return json.load(answer)


class Model(BaseChatModel):
    """Calls the tool that its prompt names, with the reason that it gives."""

    @property
    def _llm_type(self):
        return "fake"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        name, why = (line.split()[-1].strip(".") for line in messages[0].content.splitlines()[1:])
        calls = [] if messages[-1].type == "tool" else [{"name": name, "args": {"why": why}, "id": str(len(messages))}]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(messages[-1].content, tool_calls=calls))])


@tool
def refund(why: str) -> str:
    """Pays back."""
    return f"refund {send('/tickets', {'why': why})['id']}"


@tool
def escalate(why: str) -> str:
    """Hands over."""
    sqlite3.connect(":memory:").close()
    return f"ticket {send('/tickets', {'escalated': why})['id']}"


def think(state):
    return {"messages": Model().invoke([SystemMessage(PROMPT), *state["messages"]])}


def greet(state, config):
    visits = len(get_store().search(("visits",)))
    get_store().put(("visits",), str(visits), {})
    Path("visits.txt").write_text(str(visits))
    key = config["configurable"].get("api_key")
    sure = interrupt("Sure?") if key else ""
    return {"messages": ("user", f"visit {visits} in {os.getcwd()} with {key} {sure}")}


builder = StateGraph(MessagesState).add_sequence([greet, think]).add_node(ToolNode([refund, escalate]))
graph = builder.add_edge(START, "greet").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
