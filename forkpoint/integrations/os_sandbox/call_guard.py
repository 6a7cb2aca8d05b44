"""Answers the system calls that a sandbox's filter asks about: a new process or thread, and a signal."""

from __future__ import annotations

import errno
import fcntl
import struct
from contextlib import suppress

from forkpoint.integrations.os_sandbox import limits

# From seccomp_unotify(2). libseccomp can answer only in the process that made the filter.
_RECEIVE, _SEND, _GO_ON = 0xC0502100, 0xC0182101, 1
_QUESTION = struct.Struct("=Q8xi12xi44x")  # its id, the call's number, and the low half of the first argument
_ANSWER = struct.Struct("=QqiI")
_CLONE_THREAD = 0x10000


def answer(questions: int, group: int, numbers: dict[str, int]) -> None:
    """`numbers` has this machine's number for `clone`, `kill` and `tgkill`. It raises if a limit is passed."""
    with suppress(FileNotFoundError):  # the caller has died, or was interrupted and will ask again
        key, call, argument = _QUESTION.unpack(fcntl.ioctl(questions, _RECEIVE, bytes(_QUESTION.size)))
        if call in (numbers["kill"], numbers["tgkill"]):
            is_allowed = argument in (0, -group) or (argument > 0 and limits.group_of(argument) == group)
        else:
            is_thread = call == numbers["clone"] and bool(argument & _CLONE_THREAD)
            limits.check_room_for_one_more(limits.processes_in(group), is_thread)
            is_allowed = True
        fcntl.ioctl(questions, _SEND, _ANSWER.pack(key, 0, *((0, _GO_ON) if is_allowed else (-errno.EPERM, 0))))
