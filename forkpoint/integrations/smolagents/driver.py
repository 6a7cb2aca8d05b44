"""Drives every `agent.run()` with a small graph, so an agent inside a step is simply a subgraph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypedDict

from langgraph.config import get_config
from langgraph.graph import END, START, StateGraph
from smolagents import RunResult
from smolagents.memory import FinalAnswerStep

from forkpoint.hosting.loading.agent_setup import LoadedAgent
from forkpoint.integrations.langgraph import step_summaries
from forkpoint.integrations.langgraph.internals import checkpointer_of
from forkpoint.integrations.langgraph.state_layout import DRIVER
from forkpoint.integrations.smolagents import class_wrappers, held_actions, internals, long_lived_agents, snapshots
from forkpoint.integrations.smolagents.stepper import Stepper
from forkpoint.recording.session import Session

STEPS = ("plan", "think", "act", "finish")


class State(TypedDict):
    task: Any
    system_prompt: Any
    memory: Any
    variables: Any
    action: Any
    __driver__: Any


class _Root:
    """The agent that the run is of, until its `run` reaches the loop."""

    agent: Any = None
    config: Any = None
    resumes = False


def install() -> None:
    internals.replace_loop(_steps)
    long_lived_agents.install()


def prepare_check() -> None:
    """So that a routing function cannot call a model while a fork is checked."""
    class_wrappers.wrap_classes()


def prepare(session: Session) -> None:
    """Call it once the user's code is imported, for a run of either style."""
    internals.keep_code_on_its_thread(session.gate.thread_clock)
    class_wrappers.wrap_classes()
    long_lived_agents.restore(session)


def run(session: Session, opened: LoadedAgent) -> tuple[Any, str]:
    """Returns the final answer, and a line that sums it up."""
    agent, pending = opened.subject, session.pending_input()
    config: Any = {"configurable": {"thread_id": opened.config["configurable"]["thread_id"]}}
    _Root.agent, _Root.config, _Root.resumes = agent, config, pending is None
    snapshots.quieten(agent)
    session.start_over()
    earlier = session.saver.get_tuple(config)
    values = earlier.checkpoint["channel_values"] if earlier else {}
    if pending is None:
        answer = agent.run(values.get(START, values)["task"])
    elif earlier:
        keeper = snapshots.ready(session.database, agent)
        keeper.restore(values, values[DRIVER])
        keeper.restore_random(values[DRIVER]["random"])
        answer = agent.run(**{**opened.options, **opened.input(pending["input"]), "reset": False})
    else:
        answer = agent.run(**{**opened.options, **opened.input(pending["input"])})
    answer = answer.output if isinstance(answer, RunResult) else answer
    return answer, step_summaries.brief(answer)


def _steps(agent: Any, task: str, max_steps: int, images: Any = None) -> Iterator[Any]:
    session, is_root = Session.current, agent is _Root.agent
    if is_root:
        _Root.agent = None
    if session and (executor := internals.own_executor(agent)):
        with session.recorder.commit():
            session.recorder.set(executor=executor)
    if session is None or not (is_root or _is_in_recorded_step(session)):
        held_actions.refuse_unrecorded(session, agent)
        yield from internals.plain_steps(agent, task=task, max_steps=max_steps, images=images)
        return
    snapshots.quieten(agent)
    class_wrappers.wrap_classes(agent.model)
    stepper = Stepper(session, agent, long_lived_agents.identity_of(agent), max_steps, images)
    graph = _graph(stepper).compile(checkpointer=session.saver if is_root else None)
    entry = None if is_root and _Root.resumes else stepper.start()
    state: Any = None
    for state in graph.stream(entry, _Root.config if is_root else None, stream_mode="values"):  # noqa: B007
        events, stepper.pending = stepper.pending, []
        yield from events
    stepper.wake(state)  # no step ran if the agent had finished before a fork or a restart
    yield FinalAnswerStep(stepper.answer)


def _graph(stepper: Stepper) -> Any:
    graph: Any = StateGraph(State)
    for name in (START, *STEPS):
        if name != START:
            graph.add_node(name, getattr(stepper, name))
        graph.add_conditional_edges(name, lambda state: state[DRIVER]["next"], [*STEPS, END])
    return graph


def _is_in_recorded_step(session: Session) -> bool:
    try:
        return checkpointer_of(get_config()) is session.saver
    except RuntimeError:
        return False
