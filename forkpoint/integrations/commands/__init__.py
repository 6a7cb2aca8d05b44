"""Sends the commands that a step runs through the call wrapper."""

from __future__ import annotations

from forkpoint.integrations.commands import process_hooks
from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    PATCHES.install(process_hooks.patch)


def uninstall() -> None:
    PATCHES.undo()
