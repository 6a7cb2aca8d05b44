"""Hears the ways out of a process that cannot be replayed: database drivers, mail and raw sockets."""

from __future__ import annotations

from forkpoint.integrations.outside import drivers, sockets
from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    PATCHES.install(sockets.patch, drivers.patch)


def uninstall() -> None:
    PATCHES.undo()
