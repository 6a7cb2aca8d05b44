"""One connection to an MCP server, and the errors that name it."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import sys
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import urlsplit

from forkpoint.errors import ForkpointError
from forkpoint.integrations.files import other_processes
from forkpoint.masking import SECRETS
from forkpoint.recording.context import origin
from forkpoint.recording.outside_effects import OutsideEffect
from forkpoint.recording.session import Session
from forkpoint.text import one_line
from forkpoint.values.blobs import digest

CALL_EVENT = "forkpoint.mcp_call"  # an audit event, with the tool and the server
_DRAWN_NAME = re.compile(r"^FastMCP\S*-[0-9a-f]{4}$")
_SOURCES = (".py", ".js", ".mjs", ".cjs", ".ts")


class ServerError(ForkpointError):
    """An MCP server cannot be reached, has gone, or does not answer."""

    def __str__(self) -> str:
        return str(self.args[0])

    def __reduce__(self) -> Any:
        return ServerError, self.args


@dataclass
class PendingRequest:
    """A request that has no answer yet."""

    scope: Any  # anyio's, to end the wait
    reason: str = ""
    cause: Exception | None = None


@dataclass
class ServerConnection:
    name: str
    is_process: bool = False
    code: str = ""  # a digest of the source files that its command names
    identity: str = ""  # the name and version that the server gives
    process: Any = None
    printed_from: int = 0
    waiting: dict[Any, PendingRequest] = field(default_factory=dict)

    has_been_made: ClassVar[bool] = False  # by this process

    @classmethod
    def to_command(cls, server: Any) -> ServerConnection:
        words = [server.command, *map(str, server.args)]
        SECRETS.learn_settings("mcp", server.env or {})
        files = [os.path.join(server.cwd or "", word) for word in words if word.endswith(_SOURCES)]
        name = shlex.join(os.path.basename(word) if os.path.isabs(word) else word for word in _before_options(words))
        return cls(f"`{name}`", True, "".join(map(_digest_of_file, files)), printed_from=os.fstat(2).st_size)

    @classmethod
    def to_url(cls, url: Any) -> ServerConnection:
        """Without the password and the query, where keys are."""
        parts = urlsplit(str(url))
        return cls(f"at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")

    def identify(self, server: Any) -> None:
        """Notes its name and version. FastMCP draws a new name at each start for a server that has none."""
        self.identity = f"{_DRAWN_NAME.sub('', server.name)} {server.version}" if server else ""

    def error(self, what: str, cause: Exception | None = None) -> ServerError:
        """It has its cause's class too, and that name, which an agent may catch or show to its model."""
        message = f"The MCP server {self.name} {what}"
        if cause is None:
            return ServerError(message)
        kind: Any = type(type(cause).__name__, (ServerError, type(cause)), {"__init__": lambda *_: None})
        error: ServerError = kind()
        error.args = (message,)
        vars(error).update(vars(cause))
        return error

    def gone(self, when: str) -> str:
        code = self.process and self.process.returncode
        if code is None:
            return f"closed the connection {when}.{self._last_output()}"
        how = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        return f"{how} {when}.{self._last_output()}"

    def _last_output(self) -> str:
        """Every subprocess writes to the one file behind standard error."""
        with contextlib.suppress(OSError):
            start = max(self.printed_from, os.fstat(2).st_size - 4000)
            if self.is_process and (lines := os.pread(2, 4000, start).decode(errors="replace").strip().splitlines()):
                return f" The last line printed was: {one_line(lines[-1], 300)}"
        return ""


CURRENT: ContextVar[ServerConnection | None] = ContextVar("link", default=None)  # set in a transport's own tasks


def calling(tool: str | None, link: ServerConnection) -> AbstractContextManager[None]:
    """Around a request. A call that a step makes on the session itself, not through a tool, cannot be replayed."""
    if not tool:
        return contextlib.nullcontext()
    context, session = origin(), Session.current()
    if session and context.task and not context.live_calls:
        caution = other_processes.caution(other_processes.MCP_SERVER) if link.is_process else ""
        session.effects.before(
            context.task, OutsideEffect(f"the MCP server {link.name}", f"It called {tool}.", caution=caution)
        )
    sys.audit(CALL_EVENT, tool, link.name)
    return other_processes.at_work(other_processes.MCP_SERVER) if link.is_process else contextlib.nullcontext()


def is_own_traffic(event: str) -> bool:
    """Names are looked up in threads with no context. Any other connection that follows is still seen."""
    return CURRENT.get() is not None or (event == "socket.getaddrinfo" and ServerConnection.has_been_made)


def server_error_in(error: BaseException | None) -> ServerError | None:
    """A client library may raise its own error from ours."""
    seen = set()
    while error and id(error) not in seen:
        if isinstance(error := only_one(error), ServerError):
            return error
        seen.add(id(error))
        error = error.__cause__
    return None


def only_one(error: BaseException) -> BaseException:
    """What nested task groups hold, if that is one error, or a server's failure with its effects."""
    leaves = _leaves(error)
    return next((it for it in leaves if isinstance(it, ServerError)), leaves[0] if len(leaves) == 1 else error)


def _leaves(error: BaseException) -> list[BaseException]:
    inner = getattr(error, "exceptions", ()) if type(error).__name__.endswith("ExceptionGroup") else ()
    return [leaf for it in inner for leaf in _leaves(it)] or [error]


def _before_options(words: list[str]) -> list[str]:
    """A long option or a URL may carry a key."""
    return words[: next((at for at, word in enumerate(words) if at and (word[:2] == "--" or "://" in word)), 4)][:4]


def _digest_of_file(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return digest(file.read())
    except OSError:
        return ""
