"""Graphs for comparisons and experiments. `config.kind` says which."""

import contextlib
import json
import operator
import os
import random
from typing import Annotated, TypedDict

from fakes import wait_for
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import Send, interrupt


class Billed(BaseChatModel):
    """Reports 1000 tokens in, 400 of them cached, and 100 out. Its reply is a number that it draws."""

    model_config = {"defer_build": True}
    model_name: str

    @property
    def _llm_type(self):
        return "fake"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
        usage["input_token_details"] = {"cache_read": 400}
        reply = AIMessage(str(random.SystemRandom().random()), usage_metadata=usage)
        return ChatResult(generations=[ChatGeneration(message=reply)])


class State(TypedDict, total=False):
    models: list[str]
    drawn: float
    bonus: float
    to: str
    score: float
    trail: Annotated[list[str], operator.add]
    messages: list  # for `rewording`


def make(config):
    settings = config["configurable"]
    if settings.get("kind") == "rewording":
        return rewording(settings)
    return {"drawing": drawing, "racing": racing, "chatting": chatting}[settings.get("kind", "drawing")](
        settings
    ).compile()


def drawing(settings):
    """With `fates`, the nth process to reach `finish` meets the nth fate."""

    @tool
    def send(to: str) -> str:
        """Leaves a line in a file."""
        with open(settings["sent"], "a") as file:
            file.write(f"{to}\n")
        return "sent"

    def prepare(state):
        Billed(model_name="gpt-4o-mini").invoke("Get ready.")
        return {"bonus": 0, "to": "ann"}

    def draw(state):
        return {"drawn": [float(Billed(model_name=name).invoke("Draw.").text) for name in state["models"]][-1]}

    def finish(state):
        if "sent" in settings:
            send.invoke({"to": state["to"]})
        fate = settings["fates"][_place_in(settings["queue"])] if "fates" in settings else ""
        wait_for(fate == "hang" and f"{settings['queue']}/never")
        if fate == "fail":
            raise RuntimeError("It was to fail.")
        return {} if fate == "forget" else {"score": state["drawn"] + state["bonus"]}

    return StateGraph(State).add_sequence([prepare, draw, finish]).add_edge(START, "prepare")


def _place_in(queue):
    place = 0
    while True:
        with contextlib.suppress(FileExistsError):
            os.mkdir(f"{queue}/{place}")
            return place
        place += 1


class Rewording(Billed):
    """Calls the tool that the user names, in other words each time, and then reports the result. It judges too."""

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        if messages[0].type == "system":
            return self._judge(json.loads(messages[1].text)["output"]["messages"][-1]["content"])
        call = {"name": messages[-1].text.split()[0], "args": {"reason": str(random.SystemRandom().random())}}
        calls = [{**call, "id": f"call{len(messages)}"}] if messages[-1].type == "human" else []
        reply = AIMessage("" if calls else messages[-1].text, tool_calls=calls)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    def _judge(self, said):
        result = super()._generate([])
        answer = {"reason": f"It says <b>{said}</b>.", "answer": "yes" if said.endswith("done") else "no"}
        result.generations[0].message.content = json.dumps(answer)
        return result


def rewording(settings):
    """Its tools leave their names in a file. A person must approve a refund."""
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware

    def named(name):
        def act(reason: str) -> str:
            with open(settings["sent"], "a") as file:
                file.write(f"{name}\n")
            return f"{name} done"

        return tool(name, description="Acts.")(act)

    tools, asks = list(map(named, ("refund", "mail", "send"))), HumanInTheLoopMiddleware({"refund": True})
    return create_agent(Rewording(model_name="gpt-4o-mini"), tools, middleware=[asks])


def chatting(settings):
    """Asks for one message after another, and never ends."""

    def listen(state):
        return {"trail": [interrupt(f"What next? {random.SystemRandom().random()}")]}

    return StateGraph(State).add_node(listen).add_edge(START, "listen").add_edge("listen", "listen")


def racing(settings):
    """Two calls of one subgraph. The one named `last` takes its steps after the other has."""

    def first(state):
        wait_for(state["trail"] == [settings["last"]] and settings["gate"])
        return {"trail": ["first"]}

    def second(state):
        return {"trail": ["second"]}

    inner = StateGraph(State).add_sequence([first, second]).add_edge(START, "first").compile()
    builder = StateGraph(State).add_node("worker", inner)
    return builder.add_conditional_edges(START, lambda state: [Send("worker", {"trail": [name]}) for name in "xy"])
