"""Which function gets which handler."""

from __future__ import annotations

import io
import os
import sys
from typing import Any

from forkpoint.integrations.files import changing, databases, opening, other_processes, reading, stand_ins
from forkpoint.integrations.files.libraries import table
from forkpoint.integrations.patches import Patches

_OF_OS: dict[str, stand_ins.Handler] = {
    "open": opening.open_descriptor,
    **dict.fromkeys(("stat", "lstat", "readlink", "chdir", "statvfs", "getxattr"), reading.look),
    **dict.fromkeys(("getcwd", "getcwdb"), reading.getcwd),
    "access": reading.access,
    "listdir": reading.listdir,
    "scandir": reading.scandir,
    "listxattr": lambda plain, path=None, **options: reading.look(plain, "." if path is None else path, **options),
    **dict.fromkeys(("chmod", "lchmod", "chown", "lchown", "chflags", "lchflags"), changing.alter),
    **dict.fromkeys(("utime", "truncate", "setxattr", "removexattr"), changing.alter),
    **dict.fromkeys(("mkdir", "mkfifo", "mknod"), changing.create),
    **dict.fromkeys(("unlink", "remove", "rmdir"), changing.remove),
    **dict.fromkeys(("rename", "replace"), changing.rename),
    "link": changing.link,
    "symlink": changing.symlink,
}


def patch(patches: Patches) -> None:
    handlers: dict[tuple[Any, str], stand_ins.Handler] = {(os, name): it for name, it in _OF_OS.items()}
    stand_ins.put_in_place(patches, {**handlers, (io, "open"): opening.open_file})
    among = () if "sqlite3" in sys.modules else ("sqlite3", "sqlite3.dbapi2")  # then no other has the name yet
    patches.after_import(
        "sqlite3", lambda it: stand_ins.put_in_place(patches, {(it, "connect"): databases.connect}, among)
    )
    table.patch(patches)
    other_processes.patch(patches)
