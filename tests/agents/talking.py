"""Chat agents whose every reply follows from their whole prompt."""

import operator
from typing import Annotated, TypedDict

from fakes import Chat, text
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, SummarizationMiddleware, wrap_model_call
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import END, START, MessagesState, StateGraph


class Clerk(Chat):
    """Calls a tool for each `name:argument` in the user's message, all at once. Then it repeats what it was told."""

    def _generate(self, messages, stop=None, run_manager=None, **options):
        asked = (
            [it.split(":") for it in text(messages[-1]).split() if ":" in it] if messages[-1].type == "human" else []
        )
        calls = [
            {"name": name, "args": {"what": what}, "id": f"call{len(messages)}.{at}"}
            for at, (name, what) in enumerate(it for it in asked if it[0] in ("look", "ask"))
        ]
        said = " | ".join(text(it) for it in messages if it.type != "ai")
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else said, tool_calls=calls))])


@tool
def look(what: str) -> str:
    """Looks something up."""
    return f"found {what}"


@tool
def ask(what: str) -> str:
    """Asks a colleague."""
    return text(create_agent(Clerk(), system_prompt="Inner.").invoke({"messages": [("user", what)]})["messages"][-1])


@wrap_model_call
def last_only(request, handler):
    return handler(request.override(messages=request.messages[-1:]))


@wrap_model_call
def shouted(request, handler):
    return handler(request.override(messages=[it.model_copy(update={"content": "HI"}) for it in request.messages]))


def desk(settings, checkpointer=None):
    middleware = {
        "summary": [SummarizationMiddleware(Clerk(), trigger=("messages", 5), keep=("messages", 2))],
        "rewrite": [shouted],
        "trim": [last_only],
        "approve": [HumanInTheLoopMiddleware({"look": True})],
    }.get(settings.get("with"), [])
    return create_agent(
        Clerk(), [look, ask], system_prompt="Be brief.", middleware=middleware, checkpointer=checkpointer
    )


def nested(settings, checkpointer=None):
    return StateGraph(MessagesState).add_node("desk", desk(settings)).add_edge(START, "desk").compile(checkpointer)


class History(TypedDict):
    history: Annotated[list, operator.add]
    tone: str


def plain(settings, checkpointer=None):
    """Its messages are dicts with no ids, under another name."""

    def reply(state):
        return {"history": [{"role": "assistant", "content": text(Clerk().invoke(state["history"]))}]}

    return StateGraph(History).add_node(reply).add_edge(START, "reply").compile(checkpointer)


def toned(settings):
    class Toned(MessagesState):
        tone: str

    def reply(state):
        return {"messages": [AIMessage(f"{state.get('tone')}: {text(state['messages'][-1])}")]}

    return StateGraph(Toned).add_node(reply).add_edge(START, "reply").compile()


def long_winded(settings):
    """Each turn takes 210 steps, and then says one thing."""

    class Counted(MessagesState):
        steps: int

    def think(state):
        steps = state.get("steps", 0) + 1
        return {"steps": steps, "messages": [] if steps % 210 else [AIMessage(f"Done after {steps} steps.")]}

    builder = StateGraph(Counted).add_node(think).add_edge(START, "think")
    return builder.add_conditional_edges("think", lambda it: "think" if it["steps"] % 210 else END).compile()
