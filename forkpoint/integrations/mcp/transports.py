"""Hooks the transports of both major versions of `mcp`, so that each connection is known."""

from __future__ import annotations

import functools
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio

from forkpoint import settings
from forkpoint.integrations.mcp import kept_requests
from forkpoint.integrations.mcp.connections import CURRENT, ServerConnection, ServerError, only_one
from forkpoint.integrations.patches import Patches
from forkpoint.recording.kept_answers import KEPT

CALL_SECONDS = 600
OTHER_SECONDS = 60
GRACE_SECONDS = 1  # for an answer or an exit code that is on its way
BROKEN = (anyio.ClosedResourceError, anyio.BrokenResourceError)
_LINKS: dict[int, ServerConnection] = {}  # by the id of the stream that is written to, while it is open


def adjust_stdio(patches: Patches, module: Any) -> None:
    start = module._create_platform_compatible_process

    async def started(*args: Any, **kwargs: Any) -> Any:
        link = CURRENT.get()
        if link is None:
            return await start(*args, **kwargs)
        try:
            link.process = await start(*args, **kwargs)
        except OSError as error:
            raise link.error(f"could not be started: {error}. Check its command.", error) from error
        return link.process

    patches.replace(module, "_create_platform_compatible_process", started)
    patches.replace(module, "stdio_client", _linked(module.stdio_client, "server", ServerConnection.to_command))


def adjust_http(patches: Patches, module: Any, gives_session_id: bool = False) -> None:
    name = "streamable_http_client" if hasattr(module, "streamable_http_client") else "streamablehttp_client"
    patches.replace(module, name, _linked(getattr(module, name), "url", ServerConnection.to_url, gives_session_id))


def adjust_sse(patches: Patches, module: Any) -> None:
    patches.replace(module, "sse_client", _linked(module.sse_client, "url", ServerConnection.to_url))


def link_of(stream: Any) -> ServerConnection | None:
    return _LINKS.get(id(stream))


def _linked(
    connect: Any, first: str, link_to: Callable[[Any], ServerConnection], gives_session_id: bool = False
) -> Any:
    @asynccontextmanager
    @functools.wraps(connect)
    async def connected(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        link, outer, is_open = link_to(args[0] if args else kwargs[first]), CURRENT.get(), False
        ServerConnection.has_been_made = True
        try:
            async with AsyncExitStack() as stack:
                stack.callback(CURRENT.set, outer)
                CURRENT.set(link)
                opening = kept_requests.no_server(gives_session_id) if KEPT.is_offline else connect(*args, **kwargs)
                streams = await stack.enter_async_context(opening)
                CURRENT.set(outer)
                stack.callback(CURRENT.set, link)
                _LINKS[id(streams[1])], is_open = link, True
                stack.callback(_LINKS.pop, id(streams[1]), None)
                yield streams
        except BaseException as raised:
            error = only_one(raised)
            if isinstance(error, BROKEN) and not isinstance(error, ServerError):
                raise link.error(link.gone("while it was in use"), error) from error
            if isinstance(error, Exception) and is_http_error(error, "HTTPError") and _is_from(link, error, is_open):
                when = "while it was in use" if is_open else "at the start"
                raise link.error(http_failure(error).replace("{when}", when), error) from error
            raise error from error.__cause__

    return connected


def _is_from(link: ServerConnection, error: Any, is_open: bool) -> bool:
    """Once the connection is open, the error may be that of the agent's own request to another server."""
    try:
        return not isinstance(error, ServerError) and (
            not is_open or ServerConnection.to_url(error.request.url).name == link.name
        )
    except (AttributeError, RuntimeError):  # it has no request
        return False


async def why_gone(link: ServerConnection, when: str) -> str:
    with anyio.move_on_after(GRACE_SECONDS):
        if link.process:
            await link.process.wait()
    return link.gone(when)


def is_http_error(error: BaseException | None, *names: str) -> bool:
    """Version 1 uses httpx, and version 2 httpx2."""
    libraries = [sys.modules[name] for name in ("httpx", "httpx2") if name in sys.modules]
    return isinstance(error, tuple(getattr(library, name) for library in libraries for name in names))


def http_failure(error: Any) -> str:
    if is_http_error(error, "HTTPStatusError"):
        return f"answered {error.response.status_code} {error.response.reason_phrase} {{when}}."
    if is_http_error(error, "ConnectError", "ConnectTimeout"):
        return f"cannot be reached ({str(error) or 'timed out'}). Start it, or check the URL."
    if is_http_error(error, "TimeoutException"):
        return "gave no answer within the client's own limit {when}."
    return f"closed the connection {{when}} ({type(error).__name__})."


def patience(is_call: bool) -> float:
    return settings.number("FORKPOINT_MCP_TIMEOUT", CALL_SECONDS if is_call else OTHER_SECONDS)


def silence(seconds: float, when: str) -> str:
    return f"gave no answer within {seconds:g} s {when}. If it is only slow, raise FORKPOINT_MCP_TIMEOUT."
