"""Cuts a thread's tree of checkpoints into straight lines, one for each run."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from forkpoint.errors import InvalidError
from forkpoint.hosting.thread_import.thread import SavedCheckpoint, Thread

COPIES = ("update", "fork")  # the sources of a checkpoint that no step led to


@dataclass(eq=False)
class ThreadBranch:
    tops: list[SavedCheckpoint]  # the checkpoints of the top graph
    parent: ThreadBranch | None = None
    branches_at: SavedCheckpoint | None = None
    calls: dict[SavedCheckpoint, list[list[SavedCheckpoint]]] = field(
        default_factory=dict
    )  # of subgraphs, by the checkpoint around them


def branches_of(thread: Thread) -> list[ThreadBranch]:
    """Each comes after its parent. Where the thread branches, the oldest branch is the one that goes on."""
    tops = [saved for saved in thread.saved.values() if not saved.namespace]
    if not tops:
        raise InvalidError("The thread has checkpoints of subgraphs only, and none of its top graph.")
    children = defaultdict(list)
    for before, saved in itertools.pairwise(tops):
        children[saved.parent or before].append(saved)  # its parent may have been pruned
    inner, lines = _inner(thread), [ThreadBranch(tops[:1])]
    for line in lines:
        while following := children[line.tops[-1]]:
            at = line.tops[-1]
            lines += [ThreadBranch([it] if it.source in COPIES else [at, it], line, at) for it in following[1:]]
            line.tops.append(following[0])
        for at, then in zip(line.tops, [*line.tops[1:], None], strict=True):
            earlier = [it.id for it in children[at] if then and it.id < then.id]
            line.calls.update(_calls_under(at, inner, max(earlier, default=""), then.id if then else "~"))
    return lines


def segments(namespace: str) -> list[str]:
    """The tasks in it. A number counts the graphs that one task calls."""
    return [part for part in namespace.split("|") if part and not part.isdigit()]


def _inner(thread: Thread) -> dict[SavedCheckpoint, dict[str, list[SavedCheckpoint]]]:
    """The checkpoints of subgraphs, by the checkpoint around them and their namespace."""
    found: dict[SavedCheckpoint, dict[str, list[SavedCheckpoint]]] = defaultdict(lambda: defaultdict(list))
    for saved in thread.saved.values():
        depth, parents = len(segments(saved.namespace)), saved.metadata.get("parents") or {}
        around = [place for place in parents.items() if place in thread.saved and len(segments(place[0])) < depth]
        if around:
            nearest = max(around, key=lambda place: len(segments(place[0])))
            found[thread.saved[nearest]][saved.namespace].append(saved)
    return found


def _calls_under(
    around: SavedCheckpoint, inner: dict[SavedCheckpoint, dict[str, list[SavedCheckpoint]]], after: str, before: str
) -> Iterator[tuple[SavedCheckpoint, list[list[SavedCheckpoint]]]]:
    """A step that ran on several branches has called its subgraphs on each, so only the time tells them apart."""
    groups = ([it for it in group if after < it.id < before] for group in inner.get(around, {}).values())
    calls = [_ending_in(group) for group in groups if group]
    yield around, calls
    for call in calls:
        for saved in call:
            yield from _calls_under(saved, inner, after, before)


def _ending_in(group: list[SavedCheckpoint]) -> list[SavedCheckpoint]:
    members, chain = set(group), [group[-1]]
    while (parent := chain[-1].parent) and parent in members:
        chain.append(parent)
    return chain[::-1]
