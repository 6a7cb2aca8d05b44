"""Gives the tasks of an old checkpoint the ids that LangGraph now hashes for them, where that is beyond doubt."""

from __future__ import annotations

from dataclasses import replace

from forkpoint.hosting.thread_import.branches import segments
from forkpoint.hosting.thread_import.thread import SavedCheckpoint
from forkpoint.store import langgraph_names


def adopt_writes(saved: SavedCheckpoint, tasks: list[tuple[str, str]]) -> None:
    writers = {write.task_id for write in saved.writes} - {langgraph_names.NO_TASK}
    if len(tasks) == len(writers) == 1:
        _rename(saved, writers.pop(), tasks[0][0])


def move(call: list[SavedCheckpoint], around: SavedCheckpoint, tasks: list[tuple[str, str]]) -> None:
    """A subgraph's namespace is made of the ids of the tasks around it."""
    outer, parts = segments(around.namespace), call[0].namespace.split("|")
    places = [at for at, part in enumerate(parts) if not part.isdigit()]
    if ":" not in call[0].namespace:
        return
    at = places[len(outer)]
    name, _, old = parts[at].partition(":")
    if old and len(same := [key for key, node in tasks if node == name]) == 1:
        _rename(around, old, same[0])
        parts[at] = f"{name}:{same[0]}"
    for place, part in zip(places, outer, strict=False):
        parts[place] = part if ":" in parts[place] else parts[place]
    for saved in call:
        saved.namespace = "|".join(parts)


def _rename(saved: SavedCheckpoint, old: str, new: str) -> None:
    saved.writes = [replace(write, task_id=new) if write.task_id == old else write for write in saved.writes]
