"""Records the smolagents agents that the user's own program runs. Each keeps its own loop, threads and console."""

from __future__ import annotations

import functools

from forkpoint.integrations.smolagents import tool_calls
from forkpoint.integrations.smolagents.internals import PATCHES
from forkpoint.integrations.smolagents.observing import hooks
from forkpoint.recording.guest_session import Begin


def install(begin: Begin) -> None:
    PATCHES.install(functools.partial(hooks.patch, begin=begin), tool_calls.patch)


def uninstall() -> None:
    PATCHES.undo()
