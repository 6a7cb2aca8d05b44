"""JSON Pointers (RFC 6901), as lists of keys."""

from __future__ import annotations

import re
from collections.abc import Iterable

from forkpoint.errors import InvalidError


def split(pointer: str) -> list[str]:
    if pointer and not pointer.startswith("/"):
        raise InvalidError(f"The path {pointer!r} must start with a slash, as in '/messages/0/content'.")
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def join(keys: Iterable[object]) -> str:
    return "".join("/" + str(key).replace("~", "~0").replace("/", "~1") for key in keys)


def index(key: str) -> int | None:
    return int(key) if re.fullmatch(r"0|[1-9][0-9]{0,17}", key) else None
