"""Graphs whose tools read the state and the settings, write past their result, or run other graphs."""

import asyncio
import dataclasses
import json
import operator
import os
import random
import uuid
from pathlib import Path
from typing import Annotated, Any

import pydantic
from fakes import Chat
from graph_shapes import chain, stamp
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import RunnableConfig, RunnableLambda, ensure_config
from langchain_core.tools import tool
from langgraph.config import get_config, get_store
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode, ToolRuntime
from langgraph.runtime import get_runtime
from langgraph.types import interrupt


class Script(Chat):
    """Makes one round of calls in each reply, with new ids and words as a real model would. Then it sums up."""

    rounds: list = []

    def _generate(self, messages, stop=None, run_manager=None, **options):
        done = sum(message.type == "ai" for message in messages)
        if done < len(self.rounds):
            calls = [{"name": name, "args": args, "id": uuid.uuid4().hex} for name, args in self.rounds[done]]
            reply = AIMessage(f"Thought {random.random()}", tool_calls=calls)
        else:
            reply = AIMessage(" | ".join(it.text for it in messages if it.type in ("system", "tool"))[-300:])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def asking_for(*calls):
    return lambda state: {"messages": [Script(rounds=[calls]).invoke("Go.")]}


@dataclasses.dataclass
class Who:
    user: str = "nobody"
    team: str = "none"


class Settings(pydantic.BaseModel):
    user: str


class Cart(MessagesState):
    size: int
    colour: str
    seen: list
    notes: Annotated[list, operator.add]


class CartModel(pydantic.BaseModel):
    messages: Annotated[list, operator.add]
    size: int
    colour: str


class Account:
    @classmethod
    def current(cls):
        return get_runtime().context.user


WAYS = {
    "nothing": lambda runtime, config, state: "nothing",
    "runtime state": lambda runtime, config, state: runtime.state["size"],
    "runtime state attribute": lambda runtime, config, state: runtime.state.size,
    "injected state": lambda runtime, config, state: state.get("size"),
    "injected state attribute": lambda runtime, config, state: state.size,
    "channel": lambda runtime, config, state: get_config()["configurable"]["__pregel_read"]("size", True),
    "runtime context": lambda runtime, config, state: runtime.context.user,
    "context key": lambda runtime, config, state: runtime.context["user"],
    "context by a method": lambda runtime, config, state: Account.current(),
    "config": lambda runtime, config, state: config["configurable"].get("user"),
    "runtime config": lambda runtime, config, state: runtime.config["configurable"]["user"],
    "ensured config": lambda runtime, config, state: ensure_config()["configurable"]["user"],
    "config in a chain": lambda *_: RunnableLambda(lambda _, config: config["configurable"]["user"]).invoke(0),
    "own ids": lambda runtime, config, state: bool(config["configurable"]["checkpoint_ns"] and runtime.tool_call_id),
    "unpacked config": lambda runtime, config, state: Settings(**config["configurable"]).user,
    "validated config": lambda runtime, config, state: Settings.model_validate(config["configurable"]).user,
    "dumped context": lambda runtime, config, state: json.loads(json.dumps(runtime.context))["user"],
    "context as a dict": lambda runtime, config, state: dataclasses.asdict(runtime.context)["user"],
}


def reads(settings):
    way = settings["way"]

    @tool
    def look(runtime: ToolRuntime, config: RunnableConfig, state: Annotated[Any, InjectedState]) -> str:
        """Is handed everything, and leaves the reading to a helper."""
        print("ran look")
        return str(WAYS[way](runtime, config, state))

    context = None if way in ("context key", "dumped context") else Who
    builder = StateGraph(CartModel if "attribute" in way else Cart, context_schema=context)
    return builder.add_sequence([("ask", asking_for(("look", {}))), ("tools", ToolNode([look]))]).add_edge(START, "ask")


def writes(settings):
    @tool
    def note(runtime: ToolRuntime) -> str:
        """Writes to a channel, and changes the state in place."""
        print("ran note")
        get_config()["configurable"]["__pregel_send"]([("notes", ["noted"])])
        runtime.state["seen"].append("seen")
        return "done"

    @tool
    def confirm() -> str:
        """Makes the node run again."""
        return interrupt("Sure?")

    ask = asking_for(*((name, {}) for name in settings["tools"]))
    return StateGraph(Cart).add_sequence([("ask", ask), ("tools", ToolNode([note, confirm]))]).add_edge(START, "ask")


def remembers(settings):
    place, session = ("sizes", settings["shelf"]), f"session_{uuid.uuid4().hex[:8]}"

    @tool
    def recall() -> str:
        """Reads the Store, then writes there and reads that. It closes over an id that is new in every process."""
        print("ran recall", session[:0], sep="")
        found = [it.value for it in get_store().search(place)]
        get_store().put(place, "recalled", {"found": found})
        return str(get_store().get(place, "recalled").value)

    def keep(state):
        get_store().put(place, str(uuid.uuid4()), {"size": state["size"]})

    steps = [keep, ("ask", asking_for(("recall", {}))), ("tools", ToolNode([recall]))]
    return StateGraph(Cart).add_sequence(steps).add_edge(START, "keep")


def delegates(settings):
    """The subagent's prompt is in a file, as if in code. `log` is the outside world."""
    from langchain.agents import create_agent

    prompt, log = Path(settings["prompt"]).read_text(), settings["log"]
    inner = create_agent(Script(rounds=[[("stamp", {"text": "inner"})]]), [stamp], system_prompt=prompt)

    def act():
        with open(log, "a") as file:
            file.write("acted\n")

    @tool
    def plain(task: str) -> str:
        """Only delegates."""
        return json.loads(json.dumps(inner.invoke({"messages": [task.strip()]})["messages"][-1].text))

    @tool
    async def awaited(task: str) -> str:
        """Only delegates."""
        await asyncio.sleep(0)
        return (await inner.ainvoke({"messages": [task]}))["messages"][-1].text

    @tool
    def acting(task: str) -> str:
        """Acts, then delegates."""
        act()
        return plain.func(task)

    @tool
    def sometimes(task: str) -> str:
        """Acts on some answers."""
        if "warm" in (answer := plain.func(task)):
            act()
        return answer

    @tool
    async def in_a_node(task: str) -> str:
        """Its graph acts, in another thread."""
        await chain(("act", lambda state: act())).ainvoke({"trail": []})
        return await awaited.coroutine(task)

    chosen = {it.name: it for it in (plain, awaited, acting, sometimes, in_a_node)}[settings["tool"]]
    steps = [("ask", asking_for((chosen.name, {"task": "Work."}))), ("tools", ToolNode([chosen]))]
    return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "ask")


def deep(settings):
    from deepagents import create_deep_agent
    from deepagents.backends import CompositeBackend, FilesystemBackend, StateBackend
    from langchain.agents.middleware import TodoListMiddleware

    word = uuid.uuid4().hex[:5] if settings.get("rewords") else "hello"
    rounds = [
        [("write_todos", {"todos": [{"content": word, "status": "pending"}]})],
        [("write_file", {"file_path": settings.get("file", "/a.md"), "content": word})],
        [("read_file", {"file_path": settings.get("file", "/a.md")})],
        [("task", {"description": word, "subagent_type": "clerk"})],
    ]
    clerk = {"name": "clerk", "description": "Stamps.", "system_prompt": settings.get("prompt", "Be curt.")}
    clerk.update(tools=[stamp], model=Script(rounds=[[("stamp", {"text": "inner"})]]))
    disk = FilesystemBackend(root_dir=settings.get("folder", os.devnull), virtual_mode=True)
    backend = {"backend": CompositeBackend(StateBackend(), {"/disk/": disk})} if "folder" in settings else {}
    return create_deep_agent(Script(rounds=rounds), subagents=[clerk], middleware=[TodoListMiddleware()], **backend)
