"""One family of errors. Each message names the cause and says what to do."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

LONGEST_MESSAGE = 6000
_ENDLESS_WORD = re.compile(r"(?<!\S)(\S{200})\S{800,}(\S{40})")


class ForkpointError(Exception):
    """Shown to the user as one message, never as a traceback."""

    status = 422
    path: str | None = None  # of the edit at fault
    permission: str | None = None  # the name under which a developer can allow what was refused

    def __init__(self, message: str = "") -> None:
        """A message may quote what was sent, which can be of any size."""
        if (excess := len(message) - LONGEST_MESSAGE) > 0:
            half = LONGEST_MESSAGE // 2
            message = f"{message[:half]}… [{excess:,} more characters] …{message[-half:]}"
        super().__init__(_ENDLESS_WORD.sub(r"\1…\2", message))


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


class MissingSecretError(RestoreError):
    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"This needs the secret {name}. {reason}")
        self.reason = reason


class EditError(InvalidError):
    def __init__(self, path: str, reason: str) -> None:
        super().__init__(f"The edit at {path or 'the top of the state'} does not apply: {reason}")
        self.path, self.reason = path, reason


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the names which `name` may have meant."""
    names = list(dict.fromkeys(known))
    if close := difflib.get_close_matches(name[:200], names, n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    if not names:
        return "There are none."
    return f"Choose from {', '.join(map(repr, names[:12]))}{', …' if len(names) > 12 else ''}."
