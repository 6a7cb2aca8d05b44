"""Hooks into Python's file API and sqlite3. A run's writes are recorded, and a fork's go to a place of its own.

The modules here reach the disk through `posix` and `_io`, which are never patched.
"""

from __future__ import annotations

from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    from forkpoint.integrations.files import hooks  # a worker imports this package only for `scratch`

    PATCHES.install(hooks.patch)


def uninstall() -> None:
    PATCHES.undo()
