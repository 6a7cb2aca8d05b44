"""Hooks that only observe what the user's own program does to the files of its working folder.

Audit events tell of all but a write through a file or a connection that is open. The recorder is imported only once the
program uses a file there.
"""

from __future__ import annotations

import os
from pathlib import Path

from forkpoint.integrations.files.folder import Folder
from forkpoint.integrations.files.observing import events
from forkpoint.integrations.files.observing.other_programs import SharedSlots
from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install(root: str, spool: Path) -> None:
    folder = Folder(os.path.realpath(root))
    folder.apart += (os.path.join(os.path.realpath(spool), ""),)
    SharedSlots.folder = spool
    PATCHES.install(lambda patches: events.listen(patches, folder))
