"""Marks in a file's text for what differs between machines: the project's folder, the interpreter, and secrets."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass

from forkpoint.masking import keys

_PROOF = r"1\.[0-9a-f]{8}\.[0-9a-f]{24}(?:\.[0-9a-f]+)?"
_PROOF_IN_TEXT = re.compile(rf'(?:(?<=")|(?<= sealed:)){_PROOF}')
_PROOF_IN_BYTES = re.compile(_PROOF.encode())
_START = "<forkpoint:"
_MARK = re.compile(rf"{_START}([a-z-]*)>")


@dataclass(frozen=True)
class Machine:
    """Where the agent is on this machine. An empty path is not known."""

    project: str = ""
    python: str = ""


def marked(text: str, machine: Machine) -> str:
    """`text` is JSON."""
    text = _PROOF_IN_TEXT.sub(f"{_START}left-out>", text.replace(_START, f"{_START}>"))
    for name in ("python", "project"):
        if len(path := re.escape(_spelt(getattr(machine, name)))) > 1:
            starts_here = rf"(?:(?<=\\[nt]{path})|(?<=://{path})|(?<![\w./>-]{path}))"  # after the path, it is quick
            text = re.sub(rf"{path}{starts_here}(?![\w-]|\.\w)", f"{_START}{name}>", text)
    return text


def filled(text: str, machine: Machine) -> str:
    meanings = {"": _START, "left-out": keys.LEFT_OUT, "project": _spelt(machine.project or ".")}
    meanings["python"] = _spelt(machine.python or "python")
    return _MARK.sub(lambda found: meanings.get(found[1], found[0]), text)


def without_proofs(data: bytes) -> bytes:
    """Of a pickle, whose texts must keep their lengths."""
    return _PROOF_IN_BYTES.sub(lambda found: b"1" + re.sub(rb"[0-9a-f]", b"0", found[0][1:]), data)


def _spelt(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)[1:-1]
