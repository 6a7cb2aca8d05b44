"""What is kept of a sandbox between two blocks of code, and the processes that still have it live.

The entry among the interpreter's variables is a dict of `kind` and `format`; `token`, which the process with just these
variables has too; `parts`, the bytes of a pickle that only a sandbox opens, and their `sizes`; `pickled`, which names
the parts; `shown`, stand-ins for the variables; and `given`, each value that has been sent in, with its digest.
"""

from __future__ import annotations

import base64
import os
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from forkpoint.errors import RestoreError
from forkpoint.integrations.os_sandbox import working_folder
from forkpoint.integrations.os_sandbox.limits import StoppedError
from forkpoint.integrations.os_sandbox.process import OWN_SECONDS, Access, SandboxProcess
from forkpoint.integrations.smolagents import internals
from forkpoint.integrations.smolagents.sandbox import protocol
from forkpoint.integrations.smolagents.sandbox.protocol import Variables
from forkpoint.store.runs import OS
from forkpoint.values.lost import Lost
from forkpoint.values.pickles import FixedBytes, Pickled
from forkpoint.values.shapes import Shown

FORMAT = 1
MOST_IDLE = 6  # processes. An older one is ended, and made again if it is needed
_BLANK: dict[str, Any] = {"kind": OS, "format": FORMAT, "token": "", "parts": {}, "shown": {}, "given": {}}
_IDLE: dict[str, SandboxProcess] = {}  # by token, oldest first
_LOCK = threading.Lock()
os.register_at_fork(after_in_child=_IDLE.clear)


def of(variables: Variables) -> dict[str, Any]:
    box: dict[str, Any] = variables.get(internals.SANDBOX, _BLANK)
    if box["format"] != FORMAT:
        raise RestoreError(protocol.IS_NEWER)
    return box


@contextmanager
def opened(variables: Variables) -> Iterator[SandboxProcess]:
    """A process that has these variables. If the block changes them, it must `save` them or raise."""
    box, access = of(variables), Access(*working_folder.current().places())
    with _LOCK:
        process = _IDLE.pop(box["token"], None)
    if process and process.access != access:
        process.close()
        process = None
    is_new, process = process is None, process or SandboxProcess(access)
    try:
        if is_new and box["token"]:
            _restore(process, box)
        yield process
    except BaseException:
        process.close()
        raise
    with _LOCK:
        ended = [_IDLE.pop(token := of(variables)["token"], None)]
        _IDLE[token] = process
        ended += [_IDLE.pop(it) for it in list(_IDLE)[:-MOST_IDLE]]
    for it in filter(None, ended):
        it.close()


def seed(variables: Variables, process: SandboxProcess) -> None:
    """Call it before a sandbox is first used. Python's generator is restored in a fork, and so then is this one."""
    if not of(variables)["token"]:
        do(process, ["seed", random.getrandbits(64)])


def do(process: SandboxProcess, message: list[Any], buffers: Any = ()) -> tuple[list[Any], list[bytearray]]:
    """For Forkpoint's own work there."""
    process.allow(OWN_SECONDS)
    answer, returned = process.ask(message, buffers)
    if answer[0] == "failed":
        raise StoppedError(f"Forkpoint could not {message[0]} its variables: {answer[1]}")
    return answer, returned


def save(variables: Variables, process: SandboxProcess, **others: Any) -> None:
    box = of(variables)
    try:
        (_, cell, new), buffers = do(process, ["save"])
        pickled = Pickled(*cell[1:-1])
        sent = {key: FixedBytes(data, bool(new[key])) for key, data in zip(new, buffers, strict=True)}
        parts = {key: sent.get(key) or box["parts"][key] for key in pickled.digests()}
        shown = dict(_stand_in(cell[-1]).items())
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
        raise StoppedError("it changed how Forkpoint saves its variables") from None
    variables[internals.SANDBOX] = {
        **box,
        "token": os.urandom(8).hex(),
        "pickled": [pickled.chunks, pickled.buffers],
        "parts": parts,
        "sizes": [len(it.data) for it in parts.values()],
        "shown": shown,
        **others,
    }


def _restore(process: SandboxProcess, box: dict[str, Any]) -> None:
    buffers = [it.data for it in box["parts"].values()]
    if list(map(len, buffers)) != box["sizes"]:  # a stored key is filled in from today's environment
        raise RestoreError(protocol.KEY_HAS_CHANGED)
    try:
        do(process, ["restore", list(box["parts"]), *box["pickled"]], buffers)
    except StoppedError as error:
        raise RestoreError(f"The sandbox could not go on from this checkpoint, because {error}") from None


def _stand_in(cell: Any) -> Any:
    """For a cell that is only a view. Any other tag is refused, so nothing that a sandbox sends is ever decoded."""
    if type(cell) is dict:
        raise ValueError("a view has no blobs")
    if type(cell) is not list:
        return cell
    if (tag := cell[0]) == "list":
        return [*map(_stand_in, cell[1])]
    if tag == "lost":
        return Lost(str(cell[1]))
    if tag not in ("dict", "shown"):
        raise ValueError("it is not a view")
    fields = {str(key): _stand_in(item) for key, item in cell[-1]}
    if tag == "shown" and cell[1] in ("bytes", "bytearray") and "base64" in fields:  # so that a secret in it is masked
        return (bytes if cell[1] == "bytes" else bytearray)(base64.b64decode(fields["base64"]))
    return fields if tag == "dict" else Shown(str(cell[1]), fields)
