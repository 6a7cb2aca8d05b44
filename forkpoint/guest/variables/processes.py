"""Tells each running call of the program what has changed in the variables, and whose change it is."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable
from typing import TYPE_CHECKING

from forkpoint.guest.variables import works
from forkpoint.guest.variables.groups import Group
from forkpoint.guest.variables.origins import Origin
from forkpoint.guest.variables.works import Works
from forkpoint.masking import Secrets

if TYPE_CHECKING:
    from forkpoint.guest.variables.runs import RunVariables


class Process:
    def __init__(self) -> None:
        self.lock, self.is_working = threading.RLock(), False
        self.works = Works()
        self.runs: list[RunVariables] = []
        self.has_unrecorded_calls = False

    def secrets(self) -> list[Secrets]:
        return [it.session.secrets for it in list(self.runs)]

    def look(self, groups: Iterable[Group], names: frozenset[str] | None) -> None:
        """With no names, also at large values that the code which ran does not name."""
        for group in groups:
            if self._look(group, names) and self._look(group, names):
                group.is_torn = True

    def _look(self, group: Group, names: frozenset[str] | None) -> bool:
        """False if nothing has changed."""
        since, group.looked_at = group.looked_at, works.tick()
        if not (found := group.look(None if names is None else names.copy)):
            return False
        stretch, runs = works.stretch(), [it for it in list(self.runs) if it.is_on and group in it.logs]
        for change in group.add(found, self.secrets()):
            authors, is_sure = self.works.authors({name for _, name in group.aliases(change)}, since)
            origin = group.origins[change.variable]
            if runs and not any(it.threads or it.ran_until > since or not it.is_heard for it in authors):
                origin.is_shared = True
            elif is_sure and self._may_be_shared(origin):
                is_sure = authors[0].stretch == stretch or threading.active_count() == 1
            for run in runs:
                run.take(group, change, authors, is_sure)
        return True

    def _may_be_shared(self, origin: Origin) -> bool:
        """Whether work that is not heard may change that variable in another thread."""
        is_serving = len(self.runs) > 1 or any(it.is_beside_main for it in list(self.runs))
        return origin.is_shared or self.has_unrecorded_calls or (origin.is_named_by_others and is_serving)


_current = Process()


def current() -> Process:
    return _current


def _start_afresh() -> None:
    """In a forked child, the thread that had the lock is gone."""
    global _current
    _current = Process()


os.register_at_fork(after_in_child=_start_afresh)


def note_unrecorded_call() -> None:
    _current.has_unrecorded_calls = True
