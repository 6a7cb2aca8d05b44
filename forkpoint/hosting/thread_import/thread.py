"""A thread's rows. Values stay packed until they are asked for."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.hosting.thread_import.safe_deserializer import SafeDeserializer
from forkpoint.store import checkpoints, langgraph_names

NEWEST_VERSION = 4
_OWN_METADATA = ("source", "step", "parents", "writes", "thread_id", "run_id", "counters_since_delta_snapshot")


@dataclass(frozen=True)
class Write:
    task_id: str
    task_path: str
    idx: int
    channel: str
    blob: int

    @property
    def is_result(self) -> bool:
        return self.channel not in langgraph_names.CONTROL_WRITES and self.task_id != langgraph_names.NO_TASK


@dataclass(eq=False)
class SavedCheckpoint:
    """One stored checkpoint."""

    namespace: str
    id: str
    metadata: dict[str, Any]
    row: dict[str, Any]
    writes: list[Write]
    parent: SavedCheckpoint | None = field(default=None, repr=False)

    @property
    def source(self) -> str:
        return str(self.metadata.get("source", ""))

    @property
    def step(self) -> int:
        return int(self.metadata.get("step", -1))

    @property
    def finished(self) -> set[str]:
        return {write.task_id for write in self.writes if write.is_result}

    def written(self, task_id: str, channel: str) -> Write | None:
        return next((it for it in self.writes if (it.task_id, it.channel) == (task_id, channel)), None)


class Thread:
    def __init__(self, rows: dict[str, Any], unpacker: SafeDeserializer) -> None:
        self._blobs, self._unpacker = rows["blobs"], unpacker
        writes = defaultdict(list)
        for namespace, checkpoint, *fields in rows["writes"]:
            writes[namespace, checkpoint].append(Write(*fields))
        self.saved: dict[tuple[str, str], SavedCheckpoint] = {}
        for row in sorted(rows["checkpoints"], key=lambda row: row["id"]):
            place = row["namespace"], row["id"]
            own = sorted(writes[place], key=lambda it: (it.task_path, it.task_id, it.idx))
            parent = self.saved.get((row["namespace"], row["parent"]))
            self.saved[place] = SavedCheckpoint(*place, row["metadata"], row, own, parent)
            if checkpoints.KEY in row["metadata"]:
                raise InvalidError("Forkpoint wrote this thread, so it is a run already. Import reads stock savers.")

    def value(self, blob: int) -> Any:
        """A new object each time, since a reducer may change it."""
        return self._unpacker.value(self._blobs[blob])

    def checkpoint(self, saved: SavedCheckpoint) -> dict[str, Any]:
        """With its values, and with versions as our saver counts them."""
        stored = saved.row["checkpoint"]
        found = self.value(stored) if isinstance(stored, int) else stored
        if not isinstance(found, dict) or not {"v", "channel_versions", "versions_seen"} <= found.keys():
            raise InvalidError(f"Checkpoint {saved.id} is pickled or damaged, so it cannot be read.")
        if found["v"] > NEWEST_VERSION:
            raise InvalidError(f"Checkpoint {saved.id} has version {found['v']}. Upgrade Forkpoint to import it.")
        values = {name: self.value(blob) for name, blob in saved.row["values"].items()}
        checkpoint = {
            **{key: found.get(key) for key in ("v", "ts", "updated_channels")},
            "id": saved.id,
            "channel_values": {**found.get("channel_values", {}), **values},
            "channel_versions": _counted(found["channel_versions"]),
            "versions_seen": {node: _counted(seen) for node, seen in found["versions_seen"].items()},
        }
        if found["v"] < NEWEST_VERSION:  # PostgreSQL kept Sends only among the writes of the step before
            before = saved.parent.writes if saved.parent and not isinstance(stored, int) else []
            sends = [self.value(write.blob) for write in before if write.channel == langgraph_names.SENDS]
            checkpoint["pending_sends"] = found.get("pending_sends") or sends
        return checkpoint

    def history(self, saved: SavedCheckpoint, channel: str) -> dict[str, Any]:
        """What a channel that is stored as deltas is rebuilt from."""
        steps: list[list[Write]] = []
        seed, at = dict[str, Any](), saved.parent
        while at and not seed:
            steps.append([write for write in at.writes if write.channel == channel])
            values = self.checkpoint(at)["channel_values"]
            seed = {"seed": values[channel]} if channel in values else {}
            at = at.parent
        return {**seed, "writes": [(it.task_id, channel, self.value(it.blob)) for step in steps[::-1] for it in step]}

    def settings(self) -> list[str]:
        """The names in `configurable` that the saver copied. Their values may be keys."""
        names = {name for saved in self.saved.values() for name in saved.metadata if name not in _OWN_METADATA}
        return sorted(name for name in names if not name.startswith(("langgraph_", "checkpoint_", "ls_", "lc_")))


def _counted(versions: dict[str, Any]) -> dict[str, str]:
    return {name: f"{int(str(version).partition('.')[0] or 0):010}" for name, version in versions.items()}
