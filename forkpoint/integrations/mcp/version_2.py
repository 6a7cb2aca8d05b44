"""Adjusts version 2 of the `mcp` package, so that no request waits for ever and each failure names its server."""

from __future__ import annotations

import copy
import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from forkpoint.integrations import process_warnings
from forkpoint.integrations.mcp import tool_digests, transports
from forkpoint.integrations.mcp.connections import CURRENT, ServerConnection, calling
from forkpoint.integrations.mcp.kept_requests import KeptRequest
from forkpoint.integrations.patches import Patches

_NO_ERRORS = "its errors do not name their server, and a fork asks before it reuses one of its tools"
_CLOSED, _TIMED_OUT = -32000, -32001  # the codes that the package gives to its own errors
_NO_METHOD = -32601
_LEFT_ALONE = ("server/discover", "subscriptions/listen")  # one may fail by design, and the other never ends


def adjust_session(patches: Patches, module: Any) -> None:
    dispatcher, session = module.JSONRPCDispatcher, module.ClientSession
    send, notify, list_tools = dispatcher.send_raw_request, dispatcher.notify, session.list_tools
    failure = module.MCPError

    @functools.wraps(send)
    async def send_raw_request(self: Any, method: str, params: Any, opts: Any = None, **kwargs: Any) -> Any:
        if (link := _link_of(self)) is None:
            return await ask(self, method, params, opts, **kwargs)
        kept = KeptRequest(link, method, params)
        if method in _LEFT_ALONE and kept.is_missing():
            raise failure(_NO_METHOD, "Method not found")
        if (result := kept.answer()) is None:
            result = await ask(self, method, params, opts, **kwargs)
        if method != "tools/call":
            kept.hear(copy.deepcopy(result))
        return result

    async def ask(self: Any, method: str, params: Any, opts: Any, **kwargs: Any) -> Any:
        with _own_traffic(self) as link:
            if link is None or method in _LEFT_ALONE:
                return await send(self, method, params, opts, **kwargs)
            tool = params["name"] if method == "tools/call" else None
            has_limit = (opts or {}).get("timeout") is not None
            ours = None if has_limit else transports.patience(bool(tool) or method.startswith("tasks/"))
            limited = {**(opts or {}), "timeout": ours} if ours else opts
            try:
                with calling(tool, link):
                    return await send(self, method, params, limited, **kwargs)
            except failure as error:
                if not (what := await _failure(link, error, method, tool, ours)):
                    raise
                named = link.error(what, error)
                if tool:  # LangChain shows the model only the error's class, and goes on
                    process_warnings.add(str(named))
                raise named from error.__cause__

    @functools.wraps(notify)
    async def notified(self: Any, *args: Any, **kwargs: Any) -> Any:
        with _own_traffic(self):
            return await notify(self, *args, **kwargs)

    @functools.wraps(list_tools)
    async def listed(self: Any, *args: Any, **kwargs: Any) -> Any:
        result = await list_tools(self, *args, **kwargs)
        if link := _link_of(getattr(self, "_dispatcher", None)):
            link.identify(self.server_info)
            tool_digests.learn(link, result.tools)
        return result

    patches.replace(dispatcher, "send_raw_request", send_raw_request)
    patches.replace(dispatcher, "notify", notified)
    patches.replace(session, "list_tools", listed)


def _link_of(dispatcher: Any) -> ServerConnection | None:
    stream = getattr(dispatcher, "_write_stream", None)
    return None if stream is None else transports.link_of(stream)


@contextmanager
def _own_traffic(dispatcher: Any) -> Iterator[ServerConnection | None]:
    """A transport sends each message in its sender's context, so that is where the link must be known."""
    if not hasattr(dispatcher, "_write_stream"):
        process_warnings.misfit("mcp", "its dispatcher has no _write_stream", _NO_ERRORS)
    token = CURRENT.set(link := _link_of(dispatcher))
    try:
        yield link
    finally:
        CURRENT.reset(token)


async def _failure(link: ServerConnection, error: Any, method: str, tool: str | None, our_limit: float | None) -> str:
    """Nothing for an error that the server gave about a call."""
    when = f"during the call to {tool}" if tool else f"when asked for {method}"
    if error.code == _CLOSED and transports.is_http_error(error.__cause__, "HTTPError"):
        return transports.http_failure(error.__cause__).replace("{when}", when)
    if error.code == _CLOSED:
        return await transports.why_gone(link, when)
    if error.code == _TIMED_OUT and our_limit:
        return transports.silence(our_limit, when)
    if error.code == _TIMED_OUT:
        return f"gave no answer within the client's own limit {when}."
    hint = "" if link.is_process else " Check the URL and its credentials."
    return f"answered with an error {when}: {error.message}.{hint}" if method == "initialize" else ""
