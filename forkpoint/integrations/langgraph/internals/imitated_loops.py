"""Makes the checkpoints that LangGraph's loop would have made for a graph whose nodes run one after another."""

from __future__ import annotations

import datetime
import os
from typing import Any

from langgraph.checkpoint.base.id import uuid6
from langgraph.constants import END, START

from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.integrations.langgraph.internals.compatibility import names
from forkpoint.integrations.langgraph.internals.loops import Loop
from forkpoint.integrations.langgraph.internals.tasks import RunningTask
from forkpoint.store.checkpoints import next_version
from forkpoint.store.langgraph_names import BY_EDGE, TRIGGER


class ImitatedLoop(Loop):
    """Runs nothing. `parents` has the checkpoint of each graph around it, by namespace."""

    def __init__(self, graph: Any, namespace: str, parents: dict[str, str]) -> None:
        self._graph, self._namespace, self._parents = graph, namespace, parents
        self._step, self._ran, self._next = -2, "", ""
        self._values: dict[str, Any] = {}
        self._checkpoint: dict[str, Any] = {}

    def advance(self, state: dict[str, Any], following: str) -> None:
        """To the checkpoint before that node. The first is before START, whose input is the state."""
        self._step, self._ran, self._next = self._step + 1, self._next, following
        trigger = {} if following == END else {TRIGGER + following: None}
        self._values = {START: state} if following == START else state | trigger
        self._checkpoint = {
            "v": 4,
            "id": str(uuid6(int.from_bytes(os.urandom(6), "big"), self._step)),  # nothing is drawn from `random`
            "ts": datetime.datetime.now(datetime.timezone.utc).isoformat(),
            "channel_values": {},
            "channel_versions": dict.fromkeys(self._values, next_version(str(self._step + 1))),
            "versions_seen": {},
            "updated_channels": None,
        }

    def task(self) -> RunningTask:
        """The one that runs next, with the id that a fork's will have."""
        checkpoint = compatibility.as_loaded({**self._checkpoint, "channel_values": self._values})
        channels, managed = compatibility.channels_of(self._graph.channels, checkpoint)
        config = {names.CONF: {names.CONFIG_KEY_CHECKPOINT_NS: self._namespace}}
        (task,) = compatibility.next_tasks(checkpoint, self._graph.nodes, channels, managed, config, self._step + 1)
        namespace = f"{self._namespace}|{task.name}:{task.id}".removeprefix("|")
        return RunningTask(task.id, task.name, namespace, self._namespace, False, None, list, None, BY_EDGE + task.name)

    @property
    def metadata(self) -> dict[str, Any]:
        return {"source": "input" if self._next == START else "loop", "step": self._step, "parents": self._parents}

    @property
    def channels(self) -> dict[str, Any]:
        return dict(self._graph.channels)

    def bookkeeping(self) -> Any:
        return self._checkpoint

    def values(self) -> dict[str, Any]:
        return dict(self._values)

    def untracked_channels(self) -> list[str]:
        return []

    def finished(self) -> list[tuple[str, list[tuple[str, Any]]]]:
        return [(self._ran, [])]

    def next(self) -> list[str]:
        return [] if self._next == END else [self._next]

    def stops_between(self, ran: list[str], following: list[str]) -> bool:
        return False
