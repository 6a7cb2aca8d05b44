"""Finds the checkpoints of a timeline that a search has to pass over.

A fork inside one of several parallel branches keeps what the others did, also later on. So if another branch called a
model, the fork does not undo all that came after its checkpoint, and its result does not say on which side of it the
deciding step is.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Row(NamedTuple):
    number: int
    namespace: str
    enclosing: list[str]
    next: list[str]


class ModelCall(NamedTuple):
    checkpoint: int  # that its step started from
    head: int  # the newest checkpoint when it began


@dataclass(eq=False)
class _Branch:
    """A graph or an agent that a step called."""

    numbers: list[int] = field(default_factory=list)  # with those of the branches inside it
    has_model_call: bool = False


def beside_model_calls(rows: Sequence[Row], calls: Iterable[ModelCall]) -> set[int]:
    """The numbers of the checkpoints in each branch that had a model call going on beside it."""
    heads: dict[str, Row] = {}
    branches: dict[int, dict[str, _Branch]] = defaultdict(dict)  # by the checkpoint that their step started from
    around: dict[int, list[_Branch]] = {}
    for row in rows:
        around[row.number] = []
        if outer := max((heads[it] for it in row.enclosing if it in heads), key=_depth, default=None):
            around[row.number] = [*around[outer.number], branches[outer.number].setdefault(row.namespace, _Branch())]
        for branch in around[row.number]:
            branch.numbers.append(row.number)
        heads[row.namespace] = row

    own_calls: dict[int, list[int]] = defaultdict(list)
    for call in calls:
        own_calls[call.checkpoint].append(call.head)
        for branch in around.get(call.checkpoint, ()):
            branch.has_model_call = True

    found: set[int] = set()
    for row in (it for it in rows if it.number in branches):
        called, is_parallel = branches[row.number].values(), len(row.next) > 1
        calling = [it for it in called if it.has_model_call]
        for branch in called:
            first, last = branch.numbers[0], branch.numbers[-1]
            others = (it.numbers for it in calling if it is not branch)
            if any(is_parallel or (it[0] < last and first < it[-1]) for it in others) or any(
                is_parallel or first <= head < last for head in own_calls[row.number]
            ):
                found.update(branch.numbers)
    return found


def _depth(row: Row) -> int:
    return len(row.namespace)
