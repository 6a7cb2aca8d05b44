"""Sends a step's HTTP requests through the call wrapper."""

from __future__ import annotations

from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    PATCHES.install()


def uninstall() -> None:
    PATCHES.undo()
