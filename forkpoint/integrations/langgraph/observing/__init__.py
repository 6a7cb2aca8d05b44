"""Records the graphs that the user's own program runs, and changes nothing about them."""

from __future__ import annotations

import functools

from forkpoint.integrations.langgraph.internals import observing_hooks, task_ends
from forkpoint.integrations.langgraph.observing import graphs, questions, stores
from forkpoint.integrations.patches import Patches
from forkpoint.recording.guest_session import Begin

PATCHES = Patches()


def install(begin: Begin) -> None:
    observe = functools.partial(graphs.observe, begin)
    loop = functools.partial(observing_hooks.patch, observe=observe, observe_interrupt=questions.observed_interrupt)
    PATCHES.install(loop, task_ends.patch, stores.patch)


def uninstall() -> None:
    PATCHES.undo()
