"""Numbers from a query or a form."""

from __future__ import annotations

import re

from forkpoint.errors import InvalidError


def integer(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,9}", text) else default


def checkpoint_number(text: str | None) -> int:
    if (number := integer(text, -1)) < 0:
        raise InvalidError(f"{text!r} is not the number of a checkpoint.")
    return number
