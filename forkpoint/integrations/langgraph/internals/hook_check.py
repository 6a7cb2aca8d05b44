"""Runs a small graph under the hooks, to see whether they fit an untested release of LangGraph."""

from __future__ import annotations

import asyncio
import operator
import types
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Annotated, Any, TypedDict

import langgraph.types
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph

from forkpoint.integrations.langgraph.internals import checkpoints, hooks
from forkpoint.integrations.langgraph.internals.interrupts import Interruption
from forkpoint.integrations.langgraph.internals.loops import Loop
from forkpoint.integrations.langgraph.internals.tasks import RunningTask, TaskOverride
from forkpoint.integrations.patches import Patches
from forkpoint.integrations.self_check import expect, trying
from forkpoint.store.langgraph_names import INTERRUPT, TRIGGER

_SLOT = 3


class _State(TypedDict):
    trail: Annotated[list[str], operator.add]


class _Probe:
    """A watcher that notes what it is told, and steers the graph in each way that a run does."""

    def __init__(self) -> None:
        self.saver = InMemorySaver()
        self.namespaces: list[str] = []
        self.steps: list[Any] = []
        self.tasks: list[str] = []
        self.unsaved: list[str] = []
        self.written: list[Any] = []
        self.open = self.loaded = 0

    def is_ours(self, checkpointer: Any) -> bool:
        return checkpointer is self.saver

    def calling(self, nodes: list[str], channels: list[str], input: Any, config: Any) -> Any:
        return types.SimpleNamespace(slot=types.SimpleNamespace(index=_SLOT))

    def loading(self, checkpoint: Any, channels: dict[str, Any]) -> None:
        self.loaded += 1

    def writing(self, loop: Loop, task: str, writes: Sequence[tuple[str, Any]]) -> None:
        self.written += [value for name, value in writes if name == "trail" and not loop.namespace]

    def entered(self, loop: Loop, call: Any) -> Any:
        with trying("The hook on PregelLoop._first"):
            self.namespaces.append(loop.namespace)
            self.open += 1
            loop.lift_limit()
        return loop

    def left(self, scope: Any) -> None:
        self.open -= 1

    def skipping(self, scope: Any, task: str) -> None:
        pass

    def checkpointing(self, loop: Loop, scope: Any, source: str) -> Callable[[], Callable[[], None]]:
        with trying("The hook on PregelLoop._put_checkpoint"):
            if not loop.namespace and source == "loop":
                self.steps.append(([name for name, _ in loop.finished()], list(loop.values()["trail"]), loop.next()))
            parent = loop.parent_id()

        def made() -> Callable[[], None]:
            with trying("The hook on PregelLoop._put_checkpoint"):
                expect("The hook on PregelLoop._put_checkpoint", loop.bookkeeping()["id"] != parent, True)
            return lambda: None

        return made

    def starting_graph(self) -> None:
        pass

    def is_given_run_id(self, run_id: Any) -> bool:
        return False

    @contextmanager
    def running(self, task: RunningTask) -> Iterator[None]:
        self.tasks.append(task.name)
        if "|" not in task.namespace and len(self.saver.storage["trial"][""]) != len(self.steps) + 1:
            self.unsaved.append(task.name)
        yield

    def draws_no_random(self, call: Any) -> bool:
        return False

    def interrupted(self, interruption: Interruption) -> Any:
        with trying("The hook on interrupt()"):
            return interruption.answered(f"{interruption.unanswered().value} yes", interruption.next_position())

    def is_held(self, task: RunningTask) -> bool:
        return task.name == "held"

    def hold(self, task: RunningTask) -> AbstractContextManager[TaskOverride]:
        return nullcontext(TaskOverride(task.input, [{"trail": ["stand-in"]}]))

    async def hold_later(self, task: RunningTask) -> AbstractContextManager[TaskOverride]:
        return self.hold(task)


def run() -> None:
    """Raises a `MisfitError` that names the hook. It leaves LangGraph patched."""
    probe = _Probe()
    with trying("A name that Forkpoint patches"):
        hooks.patch(Patches(), probe)
    given: Any = {"trail": []}
    config: Any = {"configurable": {"thread_id": "trial"}, "recursion_limit": 1}
    _try(probe, "run_with_retry", lambda graph: graph.invoke(given, config))
    graph = _try(probe, "arun_with_retry", lambda graph: asyncio.run(graph.ainvoke(given, config)))
    with trying("The hook on loading a checkpoint"):
        graph.invoke(None, config)
    expect("The hook on loading a checkpoint", probe.loaded, 1)
    with trying("The use of apply_writes and prepare_next_tasks"):
        last = graph.checkpointer.get_tuple(config).checkpoint
        following = checkpoints.retrigger(graph, last, [(f"{TRIGGER}held", None)], probe.saver.get_next_version)[1]
    expect("The use of apply_writes and prepare_next_tasks", following, ["held"])


def _try(probe: _Probe, runner: str, invoke: Callable[[Any], Any]) -> Any:
    _Probe.__init__(probe)
    inner: Any = StateGraph(_State)
    inner.add_node("ask", lambda state: {"trail": [langgraph.types.interrupt("sure?")]}).add_edge(START, "ask")
    outer: Any = StateGraph(_State)
    outer.add_node("inner", inner.compile()).add_node("held", lambda state: {"trail": ["ran"]})
    graph = outer.add_edge(START, "inner").add_edge("inner", "held").compile(checkpointer=probe.saver)
    with trying("A hook on PregelLoop"):
        output = invoke(graph)
    expect("The hook on interrupt()", output.get(INTERRUPT), None)
    expect("The hook on PregelLoop._first", (len(probe.namespaces), probe.open), (2, 0))
    expect("The hook on PregelLoop.__init__", probe.namespaces[1].rpartition("|")[2], str(_SLOT))
    expect(f"The hook on {runner}", probe.tasks, [START, "inner", START, "ask", "held"])
    steps = [([START], [], ["inner"]), (["inner"], ["sure? yes"], ["held"]), (["held"], ["sure? yes", "stand-in"], [])]
    expect("The hook on PregelLoop._put_checkpoint", [it[::2] for it in probe.steps], [it[::2] for it in steps])
    expect("The hook on interrupt()", probe.steps[1], steps[1])
    expect(f"The hook on {runner}", probe.steps[2], steps[2])
    expect("The hook on Pregel._defaults, which has each checkpoint saved before the next step,", probe.unsaved, [])
    expect("The hook on PregelLoop.put_writes", probe.written, [[], ["sure? yes"], ["stand-in"]])
    return graph
