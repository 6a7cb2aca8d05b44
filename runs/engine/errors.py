"""One family of errors. Each message names the cause and says what to do."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class ForkpointError(Exception):
    """Shown to the user as one message, never as a traceback."""

    status = 422
    path: str | None = None  # of the edit at fault


class InvalidError(ForkpointError):
    """A value is wrong."""


class ForbiddenError(ForkpointError):
    status = 403


class NotFoundError(ForkpointError):
    status = 404


class WrongMomentError(ForkpointError):
    status = 409


class TooLargeError(ForkpointError):
    status = 413


class UnavailableError(ForkpointError):
    status = 503


class LoadError(ForkpointError):
    """A target does not lead to an agent."""


class RestoreError(ForkpointError):
    """A stored value cannot be brought back by today's code."""


class EditError(InvalidError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"The edit at {path or 'the top of the state'} does not apply: {reason}")
        self.path = path


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the names which `name` may have meant."""
    names = list(dict.fromkeys(known))
    if close := difflib.get_close_matches(name, names, n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    if not names:
        return "There are none."
    return f"Choose from {', '.join(map(repr, names[:12]))}{', …' if len(names) > 12 else ''}."
