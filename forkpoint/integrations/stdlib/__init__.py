"""Hooks into Python's own library: work that a step hands to a thread stays with that step, and uuids are noted."""

from __future__ import annotations

from forkpoint.integrations.patches import Patches
from forkpoint.integrations.stdlib import thread_context, uuids

PATCHES = Patches()


def install() -> None:
    PATCHES.install(thread_context.patch, uuids.patch)


def install_for_threads() -> None:
    """For the user's own program. Only a fork needs to know the uuids that it drew."""
    PATCHES.install(thread_context.patch)


def uninstall() -> None:
    PATCHES.undo()
