"""Graphs of every shape. In each, whatever is in a `trail` or in `messages` reaches the output.

Nearly every agent process imports this file, so a library that few shapes need is imported inside them.
"""

import asyncio
import dataclasses
import inspect
import operator
import random
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

from fakes import Chat
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langchain_core.tools import tool
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_store
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.managed import RemainingSteps
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

SHAPES, PARALLEL = {}, set()
INPUT_SCHEMA = "input_schema" if "input_schema" in inspect.signature(StateGraph).parameters else "input"  # in 0.4


def shape(build=None, *, parallel=False):
    def register(build):
        SHAPES[build.__name__] = build
        PARALLEL.update([build.__name__] if parallel else [])
        return build

    return register(build) if build else register


def make(config):
    return SHAPES[config["configurable"].get("shape", "functional")]()


class Trail(TypedDict):
    trail: list[str]


class Merged(TypedDict):
    trail: Annotated[list[str], operator.add]


def step(name, merged=False):
    def node(state):
        print(f"ran {name}")
        return {"trail": [name] if merged else [*(state["trail"] if isinstance(state, dict) else state.trail), name]}

    return name, node


def chain(*nodes, state=Trail, **options):
    nodes = [step(node, state is Merged) if isinstance(node, str) else node for node in nodes]
    builder = StateGraph(state).add_edge(START, nodes[0][0])
    for (name, node), following in zip(nodes, [*nodes[1:], (END,)], strict=True):
        builder.add_node(name, node, **{INPUT_SCHEMA: state}).add_edge(name, following[0])
    return builder.compile(**options)


def jitter():
    time.sleep(random.random() / 50)  # so that threads start in another order each time


@tool
def stamp(text: str) -> str:
    """Has a side effect."""
    print(f"ran stamp {text}")
    return f"stamped {text}"


@shape
def linear():
    return chain("a", "b", checkpointer=InMemorySaver())


@shape
def asynchronous():
    async def a(state):
        await asyncio.sleep(0)
        return step("a")[1](state)

    return chain(("a", a), "b")


@shape
def pydantic_state():
    class Model(BaseModel):
        trail: list[str] = []

    return chain("a", "b", state=Model)


@shape
def dataclass_state():
    return chain("a", "b", state=dataclasses.make_dataclass("Fields", [("trail", list[str])]))


@shape
def looping():
    builder = StateGraph(Merged).add_node(*step("again", True)).add_edge(START, "again")
    return builder.add_conditional_edges("again", lambda state: END if state["trail"].count("again") > 2 else "again")


@shape
def command_goto():
    builder = StateGraph(Merged).add_node("a", lambda state: Command(update={"trail": ["a"]}, goto="c"))
    return builder.add_node(*step("b", True)).add_node(*step("c", True)).add_edge(START, "a")


@shape
def branches_and_join():
    builder = StateGraph(Merged)
    for name in ("left", "right", "later", "join"):
        builder.add_node(*step(name, True))
    builder.add_edge(START, "left").add_edge(START, "right").add_edge("right", "later")
    return builder.add_edge(["left", "later"], "join")


@shape
def deferred():
    builder = StateGraph(Merged).add_node(*step("last", True), defer=True)
    for name in ("left", "right", "later"):
        builder.add_node(*step(name, True))
    builder.add_edge(START, "left").add_edge(START, "right").add_edge("right", "later")
    return builder.add_edge("left", "last").add_edge("later", "last")


@shape
def delta_channel():
    from langgraph.channels import DeltaChannel

    def extend(trail, writes):
        return [*trail, *(item for write in writes for item in write)]

    delta = TypedDict("Delta", {"trail": Annotated[list[str], DeltaChannel(extend, snapshot_frequency=2)]})  # noqa: UP013
    return chain(*(step(name, True) for name in "abc"), state=delta)


@shape
def remaining_steps():
    class Budget(Merged):
        remaining_steps: RemainingSteps

    builder = StateGraph(Budget).add_node("spend", lambda state: {"trail": [str(state["remaining_steps"])]})
    builder.add_conditional_edges("spend", lambda state: END if state["remaining_steps"] <= 2 else "spend")
    inner = builder.add_edge(START, "spend").compile()
    return chain("a", ("inner", lambda state: {"trail": inner.invoke(state)["trail"]})).with_config(recursion_limit=6)


@shape
def nested_twice():
    return chain("a", ("outer", chain(("inner", chain("b", "c")), "d")), "e")


@shape
def called_twice():
    inner = chain("b", "c")

    def twice(state):
        first = inner.invoke({"trail": [*state["trail"], stamp.invoke("before")]})
        return inner.invoke({"trail": [*first["trail"], stamp.invoke("between")]})

    return chain(("twice", twice), "d")


@shape
def built_in_the_node():
    return chain(("build", lambda state: chain("b", "c").invoke(state)))


@shape
def subgraph_with_memory():
    inner = chain("b", "c", state=Merged, checkpointer=True)
    builder = StateGraph(Trail).add_node(
        "visit", lambda state: {"trail": [*inner.invoke({"trail": state["trail"]})["trail"], "visit"]}
    )
    builder.add_conditional_edges("visit", lambda state: END if state["trail"].count("c") > 1 else "visit")
    return builder.add_edge(START, "visit")


@shape(parallel=True)
def gathered():
    left, right = chain("l1", "l2"), chain("r1", "r2")

    async def both(state):
        ends = await asyncio.gather(left.ainvoke(state), right.ainvoke(state))
        return {"trail": [item for end in ends for item in end["trail"]]}

    return chain(("both", both), "z")


@shape(parallel=True)
def threads_in_any_order():
    inner = chain("b", "c")

    def run(trail):
        jitter()
        return inner.invoke({"trail": trail})["trail"]

    def spread(state):
        with ContextThreadPoolExecutor(3) as pool:
            return {
                "trail": [item for end in pool.map(run, [[*state["trail"], name] for name in "xyz"]) for item in end]
            }

    return chain(("spread", spread))


@shape(parallel=True)
def sends_to_subgraphs():
    builder = StateGraph(Merged).add_node("worker", chain("b", "c")).add_node(*step("z", True)).add_edge("worker", "z")
    return builder.add_conditional_edges(START, lambda state: [Send("worker", {"trail": [name]}) for name in "xy"])


@shape(parallel=True)
def subgraph_beside_a_node():
    builder = StateGraph(Merged).add_node("inner", chain("b", "c")).add_node(*step("beside", True))
    return builder.add_edge(START, "inner").add_edge(START, "beside")


@shape
def handoff_to_parent():
    def hand_over(state):
        return Command(graph=Command.PARENT, goto="other", update={"trail": [*state["trail"], "handed"]})

    return (
        StateGraph(Trail)
        .add_node("inner", chain("b", ("hand", hand_over)))
        .add_node(*step("other"))
        .add_edge(START, "inner")
    )


@shape
def error_handler():
    from langgraph.errors import NodeError

    def fail(state):
        raise ValueError(*state["trail"], stamp.invoke("failing"))

    def handle(state, error: NodeError):
        said = error.error if isinstance(error.error, str) else repr(error.error)  # a stock saver keeps only that
        trail = chain("d").invoke({"trail": [said, stamp.invoke("handling")]})["trail"]
        return Command(update={"trail": trail}, goto="z")

    builder = StateGraph(Trail).add_node("inner", chain("b", ("fail", fail)), error_handler=handle)
    return builder.add_node(*step("z")).add_edge(START, "inner")


@shape
def untracked_channel():
    class Counted(Trail):
        count: Annotated[int, UntrackedValue]

    def count(state):
        return {"count": state.get("count", 0) + 1, "trail": [*state["trail"], str(state.get("count"))]}

    inner = chain(("b", count), ("c", count), state=Counted)
    return chain(
        ("a", count), ("inner", lambda state: {"trail": inner.invoke(state)["trail"]}), ("z", count), state=Counted
    )


@shape
def questions():
    def ask(state):
        return {"trail": [*state["trail"], stamp.invoke("asking"), interrupt("first?"), interrupt("second?")]}

    inner = chain("b", ("ask", ask))

    def around(state):
        return inner.invoke({"trail": [*state["trail"], interrupt("enter?")]})

    return chain(("around", around), "z")


@shape
def functional():
    inner = chain("b", "c")

    @task
    def early(trail):
        print("ran early")
        return [*trail, "early"]

    @task
    def nested(trail):
        return inner.invoke({"trail": trail})["trail"]

    @task
    def late(trail):
        print("ran late")
        return [*trail, "late"]

    @entrypoint()
    def flow(given):
        return {"trail": late(nested(early(given["trail"]).result()).result()).result()}

    return flow


@shape
def with_a_store():
    def keep(state):
        get_store().put(("shapes", state["trail"][0]), "trail", {"trail": state["trail"]})
        return {"trail": []}

    def fetch(state, config):
        found = get_store().search(("shapes", "start"))
        return {"trail": [*found[0].value["trail"], *state["trail"]]}

    return chain(("keep", keep), ("fetch", fetch))


@shape
def tool_node():
    from langgraph.prebuilt import ToolNode, tools_condition

    model = Chat(calls=[("stamp", {"text": "one"})])
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([stamp])).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


@shape
def agent_with_middleware():
    from langchain.agents import create_agent
    from langchain.agents.middleware import ModelCallLimitMiddleware

    model = Chat(calls=[("stamp", {"text": "one"}), ("stamp", {"text": "two"})])
    return create_agent(model, [stamp], middleware=[ModelCallLimitMiddleware(thread_limit=9)])


@shape(parallel=True)
def subgraph_in_a_tool():
    from langgraph.prebuilt import ToolNode, tools_condition

    inner = chain("b", "c")

    @tool
    def delegate(text: str) -> str:
        """Runs a graph."""
        return " ".join(inner.invoke({"trail": [text]})["trail"])

    model = Chat(calls=[("delegate", {"text": "x"}), ("stamp", {"text": "one"}), ("delegate", {"text": "y"})])
    builder = StateGraph(MessagesState).add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([delegate, stamp])).add_edge(START, "model").add_edge("tools", "model")
    return builder.add_conditional_edges("model", tools_condition)


@shape
def agent_in_a_node():
    from agent_shapes import coder

    def solve(state):
        before = stamp.invoke("before")
        return {"trail": [*state["trail"], before, str(coder("x = 1", "final_answer(x)", name="solver").run("go"))]}

    return chain(("solve", solve), "z")


@shape
def agent_kept_between_nodes():
    from agent_shapes import coder

    agent = coder("x = 20\nfinal_answer(x)", "final_answer(x + 1)")

    def ask(state):
        return {"trail": [*state["trail"], str(agent.run("go", reset=False))]}

    return chain(("first", ask), ("second", ask))


@shape
def unrecorded_subgraph():
    inner = chain("b", "c", checkpointer=False)

    def elsewhere(state):
        with ThreadPoolExecutor(1) as pool:
            return {"trail": [*inner.invoke(state)["trail"], pool.submit(stamp.invoke, "thread").result()]}

    return chain(("elsewhere", elsewhere), "z")
