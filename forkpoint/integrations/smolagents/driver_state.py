"""An agent's run as the state of a small graph, whose steps are plan, think, act and finish."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph

from forkpoint.integrations.langgraph import step_summaries
from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.smolagents import internals, snapshots
from forkpoint.text import one_line
from forkpoint.values.codec import ValueCodec

STEPS = ("plan", "think", "act", "finish")
State = dict[str, Any]


class DriverState(TypedDict):
    task: Any
    system_prompt: Any
    memory: Any
    variables: Any
    action: Any
    __driver__: Any


def graph_of(nodes: dict[str, Any]) -> Any:
    """`nodes` has a function for each step."""
    graph: Any = StateGraph(DriverState)
    for name in (START, *STEPS):
        if name != START:
            graph.add_node(name, nodes[name])
        graph.add_conditional_edges(name, lambda state: state[DRIVER]["next"], [*STEPS, END])
    return graph


@dataclass
class Progress:
    """How far one run of an agent is, besides what the agent itself holds."""

    max_steps: int
    images: Any
    answered: bool = False
    answer: Any = None


class AgentStates:
    """Makes the states of one run of an agent."""

    def __init__(self, codec: ValueCodec, agent: Any, identity: str, progress: Progress) -> None:
        self._agent, self._identity, self.progress = agent, identity, progress
        self.keeper, self.id = snapshots.AgentSnapshots(codec, agent), os.urandom(16).hex()

    def following(self, step: int) -> str:
        """What begins the agent's step of this number."""
        if self.progress.answered or step > self.progress.max_steps:
            return "finish"
        interval = self._agent.planning_interval
        return "plan" if interval is not None and (step == 1 or (step - 1) % interval == 0) else "think"

    def before(
        self, following: str, step: int, gist: Any, action: Any = None, reply: Any = None, planned: bool = False
    ) -> State:
        agent, keeper, progress = self._agent, self.keeper, self.progress
        with keeper.at_one_moment():
            return {
                "task": agent.task,
                "system_prompt": agent.memory.system_prompt.system_prompt,
                "memory": keeper.hold_memory(),
                "variables": keeper.hold_variables(),
                "action": keeper.hold(action),
                DRIVER: {
                    "stepper": self.id,
                    "agent": agent.name or type(agent).__name__,
                    "identity": self._identity,
                    "syntax": internals.syntax_of(agent),
                    "executor": internals.own_executor(agent),
                    "next": following,
                    "gist": one_line(str(gist), step_summaries.LONGEST),
                    "step": step,
                    "max_steps": progress.max_steps,
                    "planned": planned,
                    "images": keeper.hold(progress.images),
                    "reply": keeper.hold(reply and snapshots.lean_message(reply)),
                    "answered": progress.answered,
                    "answer": keeper.hold(progress.answer),
                    "views": keeper.views(),
                    "team": keeper.hold_team(),
                    "random": keeper.hold_random(),
                },
            }


def drawing_of(agent: Any) -> dict[str, Any]:
    first = "think" if agent.planning_interval is None else "plan"
    edges = [
        (START, first, False),
        ("think", "act", False),
        ("act", "think", True),
        ("act", "finish", True),
        ("finish", END, False),
    ]
    if first == "plan":
        edges += [("plan", "think", False), ("act", "plan", True)]
    return {
        "nodes": list(dict.fromkeys(name for edge in edges for name in edge[:2])),
        "edges": [[*edge, ""] for edge in edges],
    }
