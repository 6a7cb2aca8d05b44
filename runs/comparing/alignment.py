"""Pairs the steps of two timelines.

Parallel branches end in any order, so rows are not taken as they were numbered. Each graph's steps are paired on their
own, and the subgraphs that a step called come before it, one whole subgraph after another.
"""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from runs.models import Checkpoint

Pair = tuple[Checkpoint | None, Checkpoint | None]
AreAlike = Callable[[Checkpoint, Checkpoint], bool]

MOST_MATCHED = 250_000  # matching is quadratic: past this many pairs, the rest goes by position
MOST_TRIED = 50


@dataclass
class _Step:
    row: Checkpoint | None = None  # none if it has not ended
    inner: list[list[_Step]] = field(default_factory=list)

    @property
    def name(self) -> tuple[str, ...] | None:
        return tuple(sorted(self.row.ran)) if self.row else None


_Line = list[_Step]


def aligned(left: Sequence[Checkpoint], right: Sequence[Checkpoint], are_alike: AreAlike) -> list[Pair]:
    return list(_lines(_nested(left), _nested(right), are_alike))


def _nested(rows: Sequence[Checkpoint]) -> _Line:
    """The top graph's steps. Every line ends in an open step, which collects what is called next."""
    lines: dict[str, _Line] = {"": [_Step()]}
    for row in rows:
        if row.namespace not in lines:
            around = max((name for name in row.enclosing if name in lines), key=len, default="")
            lines[row.namespace] = [_Step()]
            lines[around][-1].inner.append(lines[row.namespace])
        lines[row.namespace][-1].row = row
        lines[row.namespace].append(_Step())
    return lines[""]


def _lines(left: _Line, right: _Line, are_alike: AreAlike) -> Iterator[Pair]:
    for mine, theirs in _steps(*([step for step in line if step.row or step.inner] for line in (left, right))):
        for inner in _branches(mine.inner, theirs.inner, are_alike):
            yield from _lines(*inner, are_alike)
        if mine.row or theirs.row:
            yield mine.row, theirs.row


def _steps(left: _Line, right: _Line) -> Iterator[tuple[_Step, _Step]]:
    shared = 0
    while shared < min(len(left), len(right)) and left[shared].name == right[shared].name:
        shared += 1
    yield from zip(left[:shared], right[:shared], strict=True)
    left, right = left[shared:], right[shared:]
    blocks = [(left, right)]
    if len(left) * len(right) <= MOST_MATCHED:
        matcher = difflib.SequenceMatcher(None, [it.name for it in left], [it.name for it in right], autojunk=False)
        blocks = [(left[a:b], right[c:d]) for _, a, b, c, d in matcher.get_opcodes()]
    for mine, theirs in blocks:
        yield from zip_longest(mine, theirs, fillvalue=_Step())


def _branches(left: list[_Line], right: list[_Line], are_alike: AreAlike) -> Iterator[tuple[_Line, _Line]]:
    """Calls of one subgraph are told apart by their input, then by their task, then by their order."""
    by_scope: dict[tuple[str, ...], tuple[list[_Line], list[_Line]]] = defaultdict(lambda: ([], []))
    for side, lines in enumerate((left, right)):
        for line in lines:
            by_scope[tuple(_start(line).scope)][side].append(line)
    tests: list[tuple[AreAlike, int | None]] = [
        (lambda a, b: a.state == b.state, None),
        (are_alike, MOST_TRIED),
        (lambda a, b: a.namespace == b.namespace, None),
        (lambda a, b: True, None),
    ]
    for mine, theirs in by_scope.values():
        free, partners = dict(enumerate(theirs)), dict[int, _Line]()
        for test, most in tests:
            for index in (index for index in range(len(mine)) if index not in partners):
                fitting = (key for key in list(free)[:most] if test(_start(mine[index]), _start(free[key])))
                if (key := next(fitting, None)) is not None:
                    partners[index] = free.pop(key)
        yield from ((line, partners.get(index, [])) for index, line in enumerate(mine))
        yield from (([], line) for line in free.values())


def _start(line: _Line) -> Checkpoint:
    assert line[0].row
    return line[0].row
