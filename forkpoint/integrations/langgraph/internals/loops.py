"""LangGraph's loop, as far as Forkpoint reads and steers it."""

from __future__ import annotations

from typing import Any

from langgraph.channels import UntrackedValue
from langgraph.checkpoint.base import copy_checkpoint
from langgraph.constants import START

from forkpoint.integrations.langgraph.internals import compatibility, is_resuming
from forkpoint.integrations.langgraph.internals.checkpoints import next_nodes, untracked_in, values_of
from forkpoint.integrations.langgraph.internals.compatibility import names
from forkpoint.integrations.langgraph.internals.tasks import is_call
from forkpoint.store.langgraph_names import CONTROL_WRITES, RETURN


class Loop:
    """One call of one graph."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop

    @property
    def namespace(self) -> str:
        return str(self._loop.config[names.CONF].get(names.CONFIG_KEY_CHECKPOINT_NS, ""))

    @property
    def checkpoint_id(self) -> str:
        return str(self._loop.checkpoint["id"])

    @property
    def checkpoint(self) -> dict[str, Any]:
        return dict(self._loop.checkpoint)

    @property
    def metadata(self) -> dict[str, Any]:
        return dict(self._loop.checkpoint_metadata)

    def parent_id(self) -> str | None:
        """Of the stored checkpoint that the next one follows."""
        parent: str | None = self._loop.checkpoint_config[names.CONF].get("checkpoint_id")
        return parent

    def bookkeeping(self) -> Any:
        """A copy of the checkpoint as it is stored, with no values."""
        return compatibility.as_stored(copy_checkpoint({**self._loop.checkpoint, "channel_values": {}}))  # type: ignore[typeddict-item]

    @property
    def step(self) -> int:
        return int(self._loop.step)

    @property
    def channels(self) -> dict[str, Any]:
        return dict(self._loop.channels)

    @property
    def input(self) -> Any:
        return self._loop.input

    @property
    def is_resuming(self) -> bool:
        return is_resuming(self._loop.config)

    def start_afresh(self) -> None:
        conf = self._loop.config[names.CONF]
        self._loop.config = {**self._loop.config, names.CONF: {**conf, names.CONFIG_KEY_RESUMING: False}}

    def keep_finished_tasks(self) -> None:
        compatibility.keep_finished_tasks(self._loop)

    def count_limit_from(self, step: int) -> None:
        self._loop.stop = step + self._loop.config["recursion_limit"] + 1

    def lift_limit(self) -> None:
        self._loop.stop = 1 << 60

    def values(self) -> dict[str, Any]:
        """Each channel's whole value, including those that LangGraph would store as deltas."""
        return values_of(self.channels) | compatibility.sends_outside_channels(self._loop.checkpoint)

    def untracked(self) -> dict[str, Any]:
        found = self.channels.items()
        return {name: it.get() for name, it in found if isinstance(it, UntrackedValue) and it.is_available()}

    def untracked_channels(self) -> list[str]:
        return untracked_in(self._loop.channels)

    def restore_untracked(self, values: dict[str, Any]) -> None:
        for name in values.keys() & self.untracked_channels():
            self._loop.channels[name].update([values[name]])

    def set_values(self, values: dict[str, Any]) -> None:
        """As if its checkpoint had these."""
        channels = self._loop.channels
        channels.update({name: channels[name].from_checkpoint(values[name]) for name in values.keys() & channels})

    def forget_untracked(self, tasks: list[str] | None) -> list[str]:
        """Also what these tasks wrote there, or with None, all that have finished. It returns the tasks."""
        if not (channels := self.untracked_channels()):
            return []
        tasks = (
            sorted({task for task, name, _ in self._loop.checkpoint_pending_writes if name not in CONTROL_WRITES})
            if tasks is None
            else tasks
        )
        compatibility.forget_untracked(self._loop, channels, tasks)
        return tasks

    def finished(self) -> list[tuple[str, list[tuple[str, Any]]]]:
        """The name and the writes of each node in the step that has just ended."""
        return [(task.name, list(task.writes)) for task in self._tasks() if not is_call(task)]

    def finished_calls(self) -> list[str]:
        return [task.id for task in self._tasks() if is_call(task) and any(key == RETURN for key, _ in task.writes)]

    def next(self) -> list[str]:
        loop = self._loop
        return next_nodes(loop.checkpoint, loop.nodes, loop.channels, loop.managed)

    def stops_between(self, ran: list[str], following: list[str]) -> bool:
        """Whether `interrupt_after` or `interrupt_before` will stop it here."""
        pairs = (self._loop.interrupt_after, ran), (self._loop.interrupt_before, following)
        return any(
            name != START if chosen == "*" else name in (chosen or ()) for chosen, nodes in pairs for name in nodes
        )

    def _tasks(self) -> list[Any]:
        return list(getattr(self._loop, "tasks", {}).values())
