"""Adjusts version 1 of the `mcp` package, so that no request waits for ever and each failure names its server."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import anyio
import httpx

from forkpoint.integrations.mcp import tool_digests, transports
from forkpoint.integrations.mcp.connections import CURRENT, PendingRequest, ServerConnection, calling
from forkpoint.integrations.mcp.kept_requests import KeptRequest
from forkpoint.integrations.mcp.transports import BROKEN, GRACE_SECONDS, http_failure, patience
from forkpoint.integrations.patches import Patches

_CLOSED, _TIMED_OUT, _NO_SESSION = "Connection closed", "Timed out while waiting", "Session terminated"


def adjust_http(patches: Patches, module: Any) -> None:
    transports.adjust_http(patches, module, gives_session_id=True)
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
            waiting.reason, waiting.cause = http_failure(error), error
            waiting.scope.cancel()
        else:
            waiting.reason = "closed the connection {when}."
            waiting.scope.deadline = anyio.current_time() + GRACE_SECONDS

    patches.replace(transport, "_handle_post_request", posted)


def adjust_session(patches: Patches, module: Any) -> None:
    send = module.ClientSession.send_request

    @functools.wraps(send)
    async def send_request(session: Any, request: Any, result_type: Any, *args: Any, **kwargs: Any) -> Any:
        link = transports.link_of(session._write_stream)
        if link is None:
            return await send(session, request, result_type, *args, **kwargs)
        tool = request.root.params.name if request.root.method == "tools/call" else None
        has_limit = session._session_read_timeout_seconds or kwargs.get("request_read_timeout_seconds")
        when = f"during the call to {tool}" if tool else f"when asked for {request.root.method}"
        ask = functools.partial(send, session, request, result_type, *args, **kwargs)
        kept = KeptRequest(link, request.root.method, request.root.params and vars(request.root.params))
        if (recorded := kept.answer()) is not None:
            result = result_type.model_validate(recorded)
        else:
            seconds = None if has_limit else patience(bool(tool))
            with calling(tool, link):
                result = await _answer(link, session._request_id, ask, seconds, when)
        if not tool:
            kept.hear(result.model_dump(mode="json", by_alias=True, exclude_unset=True))
        if request.root.method == "initialize":
            link.identify(result.serverInfo)
        elif request.root.method == "tools/list":
            tool_digests.learn(link, result.tools)
        return result

    patches.replace(module.ClientSession, "send_request", send_request)


async def _answer(link: ServerConnection, key: int, ask: Callable[[], Any], seconds: float | None, when: str) -> Any:
    try:
        with anyio.move_on_after(seconds) as scope:
            waiting = link.waiting[key] = PendingRequest(scope)
            return await ask()
    except Exception as error:
        if what := await _failure(link, error, when):
            raise link.error(what, error) from error
        raise
    finally:
        link.waiting.pop(key, None)
    silent = transports.silence(seconds or 0, when)
    raise link.error(waiting.reason.replace("{when}", when) or silent, waiting.cause) from waiting.cause


async def _failure(link: ServerConnection, error: Exception, when: str) -> str:
    """Nothing for an error that the server itself sent."""
    said = str(error) if type(error).__name__ == "McpError" else ""
    if isinstance(error, BROKEN) or said == _CLOSED:
        return await transports.why_gone(link, when)
    if said == _NO_SESSION:
        return f"answered 404 {when}. The URL is wrong, or the server has restarted and lost the session."
    return f"gave no answer within the client's own limit {when}. {said}" if said.startswith(_TIMED_OUT) else ""
