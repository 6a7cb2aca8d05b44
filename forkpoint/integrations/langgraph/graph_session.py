"""A steered run on LangGraph's loop. A smolagents agent is driven by a small graph, so its run is one too."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from forkpoint.integrations.langgraph.graph_variables import GraphVariables
from forkpoint.integrations.langgraph.interrupt_answers import InterruptAnswers
from forkpoint.integrations.langgraph.saver import RunSaver
from forkpoint.integrations.langgraph.shared_objects import SharedObjects
from forkpoint.recording.steps import Scope, Task
from forkpoint.replay.call_plan import RecordedQuestion
from forkpoint.replay.steered_session import SteeredSession
from forkpoint.store.calls import CallKey
from forkpoint.store.protocols import Controls, Reader, Writer
from forkpoint.store.runs import Span


class GraphSession(SteeredSession):
    def __init__(self, writer: Writer, reader: Reader, controls: Controls, park: Callable[[], None]) -> None:
        super().__init__(writer, reader, controls, park)
        self.graph_variables = GraphVariables(writer, self.variables)
        self.saver = RunSaver(reader.saver(), writer, self.graph_variables)
        self.shared_objects: dict[Scope, SharedObjects] = defaultdict(lambda: SharedObjects(self.codec))
        self.questions = InterruptAnswers(writer, controls, self.approvals)
        self.fork_scope = self._unentered_fork_scope()
        self.given_run_id = ""  # the `run_id` that Forkpoint put in the graph's config
        self.entered: set[tuple[str, str | None]] = set()  # each graph's namespace, and that of the task around it
        # The checkpoints from which a graph went on without untracked values, and the tasks that had finished by then.
        self.emptied: dict[tuple[str, str], list[str]] = {}

    def _ask_again(self, task: Task, call: CallKey, recorded: list[RecordedQuestion]) -> bool:
        return self.questions.are_decided_as_before(task, call, recorded)

    def _unentered_fork_scope(self) -> tuple[str, list[str]] | None:
        """The subgraph that a new fork must get back into, and the namespaces around it."""
        run = self.run
        if run.forked_at is None or run.head != run.forked_at:
            return None
        (row,) = self.reader.timeline([Span(run.id, run.forked_at, run.forked_at)])
        return (row.namespace, row.enclosing) if row.enclosing else None
