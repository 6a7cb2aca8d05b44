"""The graphs, tasks and calls that are going on, and which of them made a change."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from forkpoint.recording.variables import own_code
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.watch import Variable
from forkpoint.store.variable_changes import VariableChange


@dataclass(eq=False)
class Author:
    """A graph, a task or a call. A change that it makes is one of each author around it too."""

    around: Author | None
    names: Callable[[], frozenset[str]] = frozenset  # those that its code can reach
    is_beside_caller: bool = False  # the code that started it may go on meanwhile
    changes: dict[str, VariableChange] = field(default_factory=dict)  # by id
    inside: list[Author] = field(default_factory=list)
    has_company: bool = False  # something else has run beside it
    at_step: dict[Variable, Image] | None = None  # of a graph: the changed variables, as its step began

    def outwards(self) -> Iterator[Author]:
        author: Author | None = self
        while author:
            yield author
            author = author.around

    def begin(self) -> None:
        if self.around:
            self.around.inside.append(self)
            for it in self.around.inside if len(self.around.inside) > 1 else ():
                it.has_company = True

    def end(self) -> None:
        if self.around and self in self.around.inside:
            self.around.inside.remove(self)

    def take(self, change: VariableChange) -> None:
        for it in self.outwards():
            it.changes.setdefault(change.id, change)

    def innermost(self) -> list[Author]:
        """Those within it that are at work."""
        return [it for inner in self.inside for it in inner.innermost()] or [self]


class OwnCodeListener:
    """Calls `on_own_code` whenever a thread is about to run the project's code, or go on with it.

    Work that runs side by side has it, so that a look can be taken each time that another takes over.
    """

    is_listening = True

    def __init__(self, on_own_code: Callable[[], None]) -> None:
        self._on_own_code = on_own_code

    def hear(self, frame: FrameType, event: str, argument: Any) -> None:
        going_on = frame.f_back if event == "return" else None if event == "c_call" else frame
        if going_on and own_code.is_own_file(going_on.f_code.co_filename):
            self._on_own_code()

    def miss(self) -> None:
        """Then only the names in each one's code tell them apart."""


def author_of(names: set[str], looking: Author, heard: Author | None) -> Author:
    """Of a change to a variable with these names. `heard` is the one whose code was last heard to run."""
    if heard and not names.isdisjoint(heard.names()):
        return heard
    *_, top = looking.outwards()
    working = list(dict.fromkeys(_naming(it, names) for it in top.innermost()))
    if len(working) > 1:
        working = [it for it in working if not names.isdisjoint(it.names())] or working
    return looking if looking in working else working[0]


def _naming(author: Author, names: set[str]) -> Author:
    is_callers = author.is_beside_caller and names.isdisjoint(author.names())
    return _naming(author.around, names) if is_callers and author.around else author
