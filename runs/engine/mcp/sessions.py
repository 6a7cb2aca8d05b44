"""Adjusts the `mcp` package, so that no request waits for ever and each failure names its server and its cause.

That package's private names are used here alone.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
import httpx

from .. import settings
from . import tools
from .links import CALL_EVENT, CURRENT, Link, Waiting, only_one

CALL_SECONDS = 600
OTHER_SECONDS = 60
_GRACE_SECONDS = 1  # for an answer or an exit code that is on its way
_CLOSED, _TIMED_OUT, _NO_SESSION = "Connection closed", "Timed out while waiting", "Session terminated"
_BROKEN = (anyio.ClosedResourceError, anyio.BrokenResourceError)
_LINKS: weakref.WeakKeyDictionary[Any, Link] = weakref.WeakKeyDictionary()  # by the stream that is written to


def adjust_stdio(module: Any) -> None:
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

    module._create_platform_compatible_process = started
    module.stdio_client = _linked(module.stdio_client, "server", Link.to_command)


def adjust_http(module: Any) -> None:
    transport = module.StreamableHTTPTransport
    post = transport._handle_post_request

    async def posted(self: Any, context: Any) -> None:
        """Left alone, a failure cancels the task that opened the session, and a cut stream is waited on for ever."""
        link = CURRENT.get()
        waiting = link.waiting.get(getattr(context.session_message.message.root, "id", None)) if link else None
        if waiting is None or not hasattr(context.session_message.message.root, "method"):
            return await post(self, context)  # type: ignore[no-any-return]
        try:
            await post(self, context)
        except httpx.HTTPError as error:
            waiting.reason, waiting.cause = _http_failure(error), error
            waiting.scope.cancel()
        else:
            waiting.reason = "closed the connection {when}."
            waiting.scope.deadline = anyio.current_time() + _GRACE_SECONDS

    transport._handle_post_request = posted
    name = "streamable_http_client" if hasattr(module, "streamable_http_client") else "streamablehttp_client"
    setattr(module, name, _linked(getattr(module, name), "url", Link.to_url))


def adjust_sse(module: Any) -> None:
    module.sse_client = _linked(module.sse_client, "url", Link.to_url)


def adjust_session(module: Any) -> None:
    send = module.ClientSession.send_request

    @functools.wraps(send)
    async def send_request(session: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        link = _LINKS.get(session._write_stream)
        if link is None:
            return await send(session, request, *args, **kwargs)
        tool = request.root.params.name if request.root.method == "tools/call" else None
        if tool:
            sys.audit(CALL_EVENT, tool, link.name)
        has_limit = session._session_read_timeout_seconds or kwargs.get("request_read_timeout_seconds")
        when = f"during the call to {tool}" if tool else f"when asked for {request.root.method}"
        ask = functools.partial(send, session, request, *args, **kwargs)
        result = await _answer(link, session._request_id, ask, None if has_limit else _patience(bool(tool)), when)
        tools.learn(link, request.root.method, result)
        return result

    module.ClientSession.send_request = send_request


def _linked(connect: Any, first: str, link_to: Callable[[Any], Link]) -> Any:
    @asynccontextmanager
    @functools.wraps(connect)
    async def connected(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        link, outer, is_open = link_to(args[0] if args else kwargs[first]), CURRENT.get(), False
        Link.has_been_made = True
        try:
            async with AsyncExitStack() as stack:
                stack.callback(CURRENT.set, outer)
                CURRENT.set(link)
                streams = await stack.enter_async_context(connect(*args, **kwargs))
                CURRENT.set(outer)
                stack.callback(CURRENT.set, link)
                _LINKS[streams[1]], is_open = link, True
                yield streams
        except BaseException as raised:
            error = only_one(raised)
            if isinstance(error, _BROKEN):
                raise link.error(link.gone("while it was in use"), error) from error
            if isinstance(error, httpx.HTTPError) and not is_open:
                raise link.error(_http_failure(error).replace("{when}", "at the start"), error) from error
            raise error from error.__cause__

    return connected


async def _answer(link: Link, key: int, ask: Callable[[], Any], seconds: float | None, when: str) -> Any:
    try:
        with anyio.move_on_after(seconds) as scope:
            waiting = link.waiting[key] = Waiting(scope)
            return await ask()
    except Exception as error:
        if what := await _failure(link, error, when):
            raise link.error(what, error) from error
        raise
    finally:
        link.waiting.pop(key, None)
    silent = f"gave no answer within {seconds or 0:g} s {when}. If it is only slow, raise FORKPOINT_MCP_TIMEOUT."
    raise link.error(waiting.reason.replace("{when}", when) or silent, waiting.cause) from waiting.cause


async def _failure(link: Link, error: Exception, when: str) -> str:
    """Nothing for an error that the server itself sent."""
    said = str(error) if type(error).__name__ == "McpError" else ""
    if isinstance(error, _BROKEN) or said == _CLOSED:
        with anyio.move_on_after(_GRACE_SECONDS):
            if link.process:
                await link.process.wait()
        return link.gone(when)
    if said == _NO_SESSION:
        return f"answered 404 {when}. The URL is wrong, or the server has restarted and lost the session."
    return f"gave no answer within the client's own limit {when}. {said}" if said.startswith(_TIMED_OUT) else ""


def _http_failure(error: httpx.HTTPError) -> str:
    if isinstance(error, httpx.HTTPStatusError):
        return f"answered {error.response.status_code} {error.response.reason_phrase} {{when}}."
    if isinstance(error, (httpx.ConnectError, httpx.ConnectTimeout)):
        return f"cannot be reached ({str(error) or 'timed out'}). Start it, or check the URL."
    if isinstance(error, httpx.TimeoutException):
        return "gave no answer within the client's own limit {when}."
    return f"closed the connection {{when}} ({type(error).__name__})."


def _patience(is_call: bool) -> float:
    return settings.number("FORKPOINT_MCP_TIMEOUT", CALL_SECONDS if is_call else OTHER_SECONDS)
