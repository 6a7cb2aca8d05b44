"""Settings that are numbers or switches, so that all of them take the same spellings."""

from __future__ import annotations

import math
import os

from forkpoint.errors import InvalidError


def number(name: str, default: float = 0) -> float:
    text = os.environ.get(name, "").strip()
    try:
        value = float(text or default)
    except ValueError:
        value = -1
    if value < 0 or not math.isfinite(value):
        raise InvalidError(f"{name} must be a number, 0 or more, with no unit. It is {text!r}.")
    return value


def megabytes(name: str, default: int) -> int:
    if not (limit := int(number(name, default))):
        raise InvalidError(f"{name} is in megabytes, from 1 up.")
    return limit


def is_on(name: str, default: bool = False) -> bool:
    """A value that is not understood counts as yes."""
    text = os.environ.get(name, "").strip().lower()
    return text not in ("0", "false", "no", "off") if text else default
