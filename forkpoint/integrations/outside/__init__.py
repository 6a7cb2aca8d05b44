"""Hears the ways out of a process that cannot be replayed: database drivers, mail, raw sockets and child processes."""

from __future__ import annotations

from forkpoint.integrations.outside import drivers, processes, sockets
from forkpoint.integrations.outside.compiled import clients
from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    PATCHES.install(sockets.patch, drivers.patch, processes.patch, clients.patch)


def uninstall() -> None:
    PATCHES.undo()
