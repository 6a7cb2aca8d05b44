"""The Linux system calls that change a file, name an address or run a program, and the filter that passes them on."""

from __future__ import annotations

import ctypes
import os
import re
import struct
import sys
from typing import NamedTuple

from forkpoint.integrations.files.barrier.supervisor import WRITE_FLAGS


class SystemCall(NamedTuple):
    x86_64: int
    aarch64: int | None
    kind: str  # as `supervisor` takes it
    paths: tuple[int, ...]  # which of its arguments. If its kind ends in "at", a folder's descriptor is before each


CALLS = {
    "open": SystemCall(2, None, "open", (0,)),
    "openat": SystemCall(257, 56, "open at", (1,)),
    "openat2": SystemCall(437, 437, "open2 at", (1,)),
    "creat": SystemCall(85, None, "write", (0,)),
    "truncate": SystemCall(76, 45, "alter", (0,)),
    "chmod": SystemCall(90, None, "alter", (0,)),
    "fchmodat": SystemCall(268, 53, "alter at", (1,)),
    "mkdir": SystemCall(83, None, "create", (0,)),
    "mkdirat": SystemCall(258, 34, "create at", (1,)),
    "symlink": SystemCall(88, None, "create", (1,)),
    "symlinkat": SystemCall(266, 36, "create at", (2,)),
    "rmdir": SystemCall(84, None, "remove", (0,)),
    "unlink": SystemCall(87, None, "remove", (0,)),
    "unlinkat": SystemCall(263, 35, "remove at", (1,)),
    "rename": SystemCall(82, None, "move", (0, 1)),
    "renameat": SystemCall(264, 38, "move at", (1, 3)),
    "renameat2": SystemCall(316, 276, "move at", (1, 3)),
    "link": SystemCall(86, None, "move", (0, 1)),
    "linkat": SystemCall(265, 37, "move at", (1, 3)),
    "connect": SystemCall(42, 203, "connect", (1,)),
    "sendto": SystemCall(44, 206, "send", (4,)),
    "sendmsg": SystemCall(46, 211, "message", (1,)),
    "sendmmsg": SystemCall(307, 269, "message", (1,)),
    "execve": SystemCall(59, 221, "run", (0,)),
    "execveat": SystemCall(322, 281, "run at", (1,)),
}
_MACHINES = {"x86_64": (0xC000003E, 317), "aarch64": (0xC00000B7, 277)}  # its AUDIT_ARCH, and the number of `seccomp`
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000
_SET_FILTER, _KEEP_SPECULATION, _NEW_LISTENER = 1, 4, 8
_NO_NEW_PRIVILEGES, _SET_TRACER = 38, 0x59616D61
_MACHINE = os.uname().machine
_LIBC = ctypes.CDLL(None)


def can_be_filtered() -> bool:
    """A supervisor can let a call go on since Linux 5.5."""
    version = [int(it) for it in re.findall(r"\d+", os.uname().release)[:2]]
    return sys.platform == "linux" and _MACHINE in _MACHINES and sys.maxsize > 1 << 32 and version >= [5, 5]


def by_number() -> dict[int, tuple[str, tuple[int, ...]]]:
    return {number: (it.kind, it.paths) for it in CALLS.values() if (number := getattr(it, _MACHINE)) is not None}


def filter_this_thread(channel: int) -> int | None:
    """It also holds for the threads that this one starts. Returns the descriptor on which the filter asks.

    None if the thread has such a filter already, or the system allows none. Messages on `channel` are not filtered,
    since one of them brings the supervisor that descriptor.
    """
    program = ctypes.create_string_buffer(code := _program(channel))
    described = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
    _LIBC.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    numbers = map(ctypes.c_long, (_MACHINES[_MACHINE][1], _SET_FILTER, _KEEP_SPECULATION | _NEW_LISTENER))
    listener = int(_LIBC.syscall(*numbers, described))
    return listener if listener >= 0 else None


def let_read_memory(pid: int) -> None:
    """The paths are there. Under Yama, as on Ubuntu, only an ancestor could read them otherwise."""
    _LIBC.prctl(_SET_TRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


def _program(channel: int) -> bytes:
    """In classic BPF. Opening a file only to read it costs no question, nor does a `send` without an address."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    lines = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _MACHINES[_MACHINE][0]), allow, (_LOAD, 0, 0, 0)]
    for number, (kind, paths) in by_number().items():
        then = [notify]
        if kind.split()[0] == "open":  # the flags follow the path
            then = [(_LOAD, 0, 0, 16 + 8 * (paths[0] + 1)), (_IF_ANY_BIT, 0, 1, WRITE_FLAGS), notify, allow]
        elif kind == "send":  # the address's length follows it
            then = [(_LOAD, 0, 0, 16 + 8 * (paths[0] + 1)), (_IF_EQUAL, 1, 0, 0), notify, allow]
        elif kind == "message":
            then = [(_LOAD, 0, 0, 16), (_IF_EQUAL, 1, 0, channel), notify, allow]
        lines += [(_IF_EQUAL, 0, len(then), number), *then]
    return b"".join(struct.pack("HBBI", *it) for it in [*lines, allow])
