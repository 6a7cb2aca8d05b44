"""A task that is about to run, and what a person may put in its place."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from langchain_core.runnables import RunnableLambda

from forkpoint.integrations.langgraph.internals import checkpointer_of
from forkpoint.integrations.langgraph.internals.compatibility import RunnableSeq, algo, names
from forkpoint.store.langgraph_names import HANDLER, RESUME, RETURN


@dataclasses.dataclass(frozen=True)
class RunningTask:
    id: str
    name: str
    namespace: str
    graph: str  # the namespace of the graph that runs it
    is_call: bool
    checkpointer: Any
    answers: Callable[[], list[Any]]
    input: Any
    path: str  # names it within its step, in any run
    runnable: Any = None  # the node, with the edges that leave it


@dataclasses.dataclass(frozen=True)
class TaskOverride:
    """How a person has a task run: on this input or, with a list of one, not at all but with that result."""

    input: Any
    result: list[Any] = dataclasses.field(default_factory=list)
    writes: list[tuple[str, Any]] | None = None  # recorded ones, in place of the node and its edges


def running_task(task: Any) -> RunningTask:
    def answers() -> list[Any]:
        return next((list(value) for key, value in reversed(list(task.writes)) if key == RESUME), [])

    namespace = task.config[names.CONF][names.CONFIG_KEY_CHECKPOINT_NS]
    return RunningTask(
        task.id,
        task.name,
        namespace,
        "|".join(namespace.split("|")[: -2 if is_handler(task) else -1]),
        is_call(task),
        checkpointer_of(task.config),
        answers,
        task.input,
        algo.task_path_str(task.path),
        task.proc,
    )


def changed(task: Any, change: TaskOverride) -> Any:
    """A result goes through the node's own writers, so its reducers and edges apply."""
    if (writes := change.writes) is not None:

        def write(input: Any) -> Any:
            task.config[names.CONF][names.CONFIG_KEY_SEND]([it for it in writes if it[0] != names.NO_WRITES])
            return dict(writes).get(RETURN)

        return dataclasses.replace(task, proc=RunnableLambda(write))
    if not change.result:
        return dataclasses.replace(task, input=change.input)
    stand_in, writers = RunnableLambda(lambda _: change.result[0]), task.proc.steps[1:]
    return dataclasses.replace(task, proc=RunnableSeq(stand_in, *writers, name=task.name))


def is_handler(task: Any) -> bool:
    """A node's error handler has its namespace inside that of the task that failed."""
    return len(task.path) > 3 and task.path[-2] == HANDLER


def is_call(task: Any) -> bool:
    return task.path[0] == names.PUSH and task.path[-1] is True
