"""Agents that ask a model in each kind of place: twice in a node, around a subgraph, in a tool, in a managed agent."""

import operator
from typing import Annotated, TypedDict

from fakes import Chat
from langchain_core.language_models import BaseChatModel
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph


class Said(TypedDict, total=False):
    said: Annotated[list[str], operator.add]


def _graph(*nodes):
    return StateGraph(Said).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile()


def desk(settings):
    prompt = [("system", "curt")]

    def ask(text):
        return Chat().invoke([*prompt, text]).content

    @tool
    def pay() -> str:
        """Pays."""
        with open(settings["ledger"], "a") as ledger:
            return str(ledger.write("paid\n"))

    def first(state):
        return {"said": [ask("one"), pay.invoke({}) and ask("two")]}

    def inner(state):
        return {"said": [ask("four")]}

    def team(state):
        return {"said": [ask("three"), *subgraph.invoke({})["said"]]}

    def last(state):
        return {"said": [ask("five")]}

    subgraph = _graph(inner)
    return _graph(first, team, last)


class Router(BaseChatModel):
    inner: BaseChatModel

    @property
    def _llm_type(self):
        return "router"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self.inner.invoke(messages))])


def wrapped(settings):
    def work(state):
        return {"said": [Router(inner=Chat()).invoke([("system", "curt"), "one"]).content]}

    return _graph(work)


def in_a_tool(settings):
    import httpx

    @tool
    def summarise(text: str) -> str:
        """Asks a model with no library's help."""
        messages = [{"role": "system", "content": "You are curt."}, {"role": "user", "content": text}]
        reply = httpx.post(f"{settings['url']}/chat/completions", json={"model": "a", "messages": messages})
        return reply.json()["choices"][0]["message"]["content"]

    def work(state):
        return {"said": [summarise.invoke({"text": "hello"})]}

    return _graph(work)


def managed(settings):
    from smolagents import CodeAgent, OpenAIServerModel, ToolCallingAgent

    model = OpenAIServerModel("a", settings["url"], "key")
    clerk = CodeAgent([], model, name="clerk", description="Adds.", instructions="You are curt.")
    return ToolCallingAgent([], model, managed_agents=[clerk])
