"""A command as a call: what it asks, and its result.

The result has `exit_code`, `stdout` and `stderr`. Its `wire`, version 1, has the `seconds` that the command took,
`was_stopped` if it did not end by itself, and the temporary `files` that it wrote.
"""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass
from typing import Any

from forkpoint.approvals.interrupt_payloads import as_text
from forkpoint.errors import EditError
from forkpoint.integrations.commands.command_files import TemporaryFiles
from forkpoint.integrations.http.bodies import as_bytes, text_or_bytes
from forkpoint.masking import SECRETS
from forkpoint.masking.credentials import Credentials
from forkpoint.recording.requests import CallRequest
from forkpoint.store import call_names
from forkpoint.store.calls import LARGEST_BODY, WIRE, CallKind
from forkpoint.values.blobs import digest

FORMAT = 1
_UNREAD = f"its input, which comes through a pipe or has more than {LARGEST_BODY >> 20} MB"


@dataclass(frozen=True)
class Command:
    words: str | list[str]  # a text is for the shell
    folder: str | None
    environment: dict[str, str] | None
    input: bytes | None  # None if it is not read

    def as_call(self, credentials: Credentials, temporary: TemporaryFiles) -> CallRequest:
        words = (
            temporary.numbered(self.words) if isinstance(self.words, str) else [*map(temporary.numbered, self.words)]
        )
        shown = credentials.in_command(words) if isinstance(words, str) else credentials.in_arguments(words)
        content: dict[str, Any] = {"command": shown}
        if self.folder and (folder := os.path.relpath(self.folder)) != ".":
            content["folder"] = temporary.numbered(self.folder) if folder.startswith("..") else folder
        if added := {name: it for name, it in (self.environment or {}).items() if os.environ.get(name) != it}:
            content["environment"] = credentials.in_json(added)
        if self.input != b"":
            content["input"] = "[not recorded]" if self.input is None else text_or_bytes(self.input)
        if files := temporary.digests():
            content["files"] = files
        masked, given = SECRETS.mask_json(shown), (self.input or b"") + "".join(files.values()).encode()
        name = call_names.of_command(masked, digest(given) if given else "")
        is_open_ended = self.input is None and name != call_names.of_command(masked, "any")  # the input is its code
        return CallRequest(
            CallKind.COMMAND,
            name,
            content,
            content,
            as_result=_from_typed,
            gist=f"$ {call_names.line_of(masked)}",
            wider_names=() if is_open_ended else None,
            held_by=tuple(call_names.programs_in(words)),
            unread=_UNREAD if self.input is None else "",
            is_plain_code=True,
            check_edit=lambda edited: _checked(content, edited),
        )


def input_from(descriptor: int) -> bytes | None:
    """What a command will read there, if that can be known."""
    if descriptor == -1:
        return b""
    found = os.fstat(descriptor)
    if stat.S_ISREG(found.st_mode) and found.st_size <= LARGEST_BODY:
        return os.pread(descriptor, found.st_size, os.lseek(descriptor, 0, os.SEEK_CUR))
    return b"" if os.path.samestat(found, os.stat(os.devnull)) else None


def result_of(
    exit_code: int | None, outputs: list[bytes], seconds: float, was_stopped: bool, files: dict[str, bytes]
) -> dict[str, Any]:
    stdout, stderr = map(text_or_bytes, outputs)
    wire = {"format": FORMAT, "seconds": round(seconds, 3), "was_stopped": was_stopped, "files": files}
    return {"exit_code": exit_code, "stdout": stdout, "stderr": stderr, WIRE: wire}


def files_in(result: Any) -> dict[str, bytes]:
    return dict((_from_typed(result).get(WIRE) or {}).get("files", {}))


def part_for_stand_in(result: Any, has_input_pipe: bool) -> tuple[list[bytes], int, float, float]:
    """The outputs, the exit code, and for how long it reads its input and then waits to be stopped."""
    result = _from_typed(result)
    exit_code, wire = result.get("exit_code") or 0, result.get(WIRE) or {}
    if type(exit_code) is not int or not -64 <= exit_code <= 255:
        raise EditError("/exit_code", "an exit code is a whole number up to 255.")
    outputs = [result.get(name) or "" for name in ("stdout", "stderr")]
    patience = float(wire.get("seconds", 0)) + 2
    return (
        [as_bytes(it if isinstance(it, bytes) else as_text(it)) for it in outputs],
        exit_code,
        patience * has_input_pipe,
        patience * bool(wire.get("was_stopped")),
    )


def _from_typed(value: Any) -> dict[str, Any]:
    """What a person typed is the output of a command that succeeded, unless it has only the keys of a result."""
    if isinstance(value, dict) and value and value.keys() <= {"exit_code", "stdout", "stderr", WIRE}:
        return {"exit_code": 0, **value}
    return {"exit_code": 0, "stdout": as_text(value), "stderr": ""}


def _checked(content: dict[str, Any], edited: Any) -> dict[str, Any]:
    if not isinstance(edited, dict) or {**edited, "command": None} != {**content, "command": None}:
        raise EditError("", "only the command itself can be edited.")
    words = edited.get("command")
    if type(words) is not type(content["command"]) or not words or not all(isinstance(it, str) for it in words):
        raise EditError(
            "/command", f"it must stay {'a text' if type(content['command']) is str else 'a list of texts'}."
        )
    return edited
