"""Hooks into the MCP libraries: errors that name the server, time limits, and a way to tell that a tool has changed."""

from __future__ import annotations

from forkpoint.integrations.mcp import adapters
from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    PATCHES.install(adapters.patch)


def uninstall() -> None:
    PATCHES.undo()
