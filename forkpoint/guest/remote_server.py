"""The team's Forkpoint that a program sends its spool to."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from forkpoint.errors import InvalidError

_ADDRESS = re.compile(r"https?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", re.ASCII | re.IGNORECASE)


class RemoteServer(NamedTuple):
    address: str
    token: str


def is_set() -> bool:
    return bool(_setting("FORKPOINT_SERVER"))


def configured() -> RemoteServer:
    """No message quotes a setting, since either may hold a token."""
    address = _setting("FORKPOINT_SERVER").rstrip("/")
    if not _ADDRESS.fullmatch(address):
        raise InvalidError("FORKPOINT_SERVER is not of the form https://host or https://host:port.")
    token = _setting("FORKPOINT_RECORD_TOKEN") or _setting("FORKPOINT_TOKEN")
    if not (token and token.isascii() and token.isprintable()):
        raise InvalidError(
            "FORKPOINT_SERVER needs a token in FORKPOINT_RECORD_TOKEN. `forkpoint people token` makes one."
        )
    return RemoteServer(address, token)


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()
