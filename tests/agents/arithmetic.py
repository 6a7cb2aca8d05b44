"""A graph of any plan, whose result can be computed without it."""

from graph_cases import Loose
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command


def planned(settings):
    """`plan` is a list of steps: a number to mix in, or [how, plan] for a subgraph."""

    def build(plan, prefix):
        builder, names = StateGraph(Loose), [f"{prefix}{at}" for at in range(len(plan))]
        for name, item, following in zip(names, plan, [*names[1:], END], strict=True):
            if isinstance(item, int):
                builder.add_node(
                    name,
                    lambda state, item=item, to=following: Command(
                        update={"value": mix(state["value"], item)}, goto=to
                    ),
                )
                continue
            inner = build(item[1], f"{name}_")
            builder.add_node(
                name, inner if item[0] == "node" else lambda state, inner=inner: inner.invoke({"value": state["value"]})
            )
            builder.add_conditional_edges(name, lambda state, to=following: to)
        return builder.add_edge(START, names[0]).compile()

    return build(settings["plan"], "n")


def mix(value, number):
    return (value * 31 + number) % 1_000_003
