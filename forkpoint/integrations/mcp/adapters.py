"""Hooks into `mcp` and the libraries that make tools from it: mcpadapt, langchain-mcp-adapters and `langchain.mcp`."""

from __future__ import annotations

import functools
import importlib
import inspect
from collections.abc import Callable
from importlib import metadata
from typing import Any

from forkpoint.errors import LoadError
from forkpoint.integrations import process_warnings
from forkpoint.integrations.mcp import tool_digests
from forkpoint.integrations.mcp.connections import ServerConnection, only_one
from forkpoint.integrations.patches import Patches

_Adjust = Callable[[Patches, Any], None]
_NO_ERRORS = "errors may not name their server, a request may wait for ever, and forks may ask before reusing a tool"
_NO_TOOLS = "forks may ask before reusing one of its tools"


def patch(patches: Patches) -> None:
    adjustments = {
        "mcp.client.session": _of_mcp("version_1.adjust_session", "version_2.adjust_session"),
        "mcp.client.stdio": _of_mcp("transports.adjust_stdio", "transports.adjust_stdio"),
        "mcp.client.streamable_http": _of_mcp("version_1.adjust_http", "transports.adjust_http"),
        "mcp.client.sse": _of_mcp("transports.adjust_sse", "transports.adjust_sse"),
        "mcpadapt.core": _telling(_adjust_client, "a server that fails to start shows as a timeout"),
        "mcpadapt.smolagents_adapter": _telling(_adjust_smolagents, _NO_TOOLS),
        "langchain_mcp_adapters.tools": _telling(_adjust_langchain_adapters, _NO_TOOLS),
        "langchain.mcp.tools": _telling(_adjust_langchain, _NO_TOOLS),
    }
    for module, adjust in adjustments.items():
        patches.after_import(module, functools.partial(adjust, patches))


def _telling(adjust: _Adjust, loss: str) -> _Adjust:
    """A hook that does not fit leaves the library as it is, and says what is lost."""

    def adjust_or_tell(patches: Patches, module: Any) -> None:
        try:
            adjust(patches, module)
        except (AttributeError, ImportError, LoadError) as error:
            process_warnings.misfit(module.__name__, str(error), loss)

    return adjust_or_tell


def _of_mcp(*by_major: str) -> _Adjust:
    """Each is `module.function`, for versions 1 and 2 in turn. They import what only `mcp` brings."""

    def adjust(patches: Patches, module: Any) -> None:
        version = metadata.version("mcp")
        major = int(version.partition(".")[0])
        if not 1 <= major <= len(by_major):
            raise LoadError(f"it is version {version}")
        ours, _, name = by_major[major - 1].partition(".")
        getattr(importlib.import_module(f".{ours}", __package__), name)(patches, module)

    return _telling(adjust, _NO_ERRORS)


def _adjust_client(patches: Patches, module: Any) -> None:
    """It connects in a thread, and would meet any failure there with a bare timeout, half a minute later."""
    run_loop, start = module.MCPAdapt._run_loop, module.MCPAdapt.start

    def run_and_tell(client: Any) -> None:
        try:
            run_loop(client)
        except Exception as error:
            client.failure = only_one(error)
            client.ready.set()

    def start_or_raise(client: Any) -> None:
        try:
            start(client)
        except TimeoutError as error:
            links = [
                ServerConnection.to_url(it["url"]) if isinstance(it, dict) else ServerConnection.to_command(it)
                for it in client.serverparams
            ]
            silent = ServerConnection(" or ".join(link.name for link in links))
            raise silent.error(f"gave no answer within {client.connect_timeout} s of connecting.", error) from error
        if failure := getattr(client, "failure", None):
            raise failure

    patches.replace(module.MCPAdapt, "_run_loop", run_and_tell)
    patches.replace(module.MCPAdapt, "start", start_or_raise)


def _adjust_smolagents(patches: Patches, module: Any) -> None:
    adapt = module.SmolAgentsAdapter.adapt
    arguments = _taking(adapt, "mcp_tool")

    @functools.wraps(adapt)
    def marked(*args: Any, **kwargs: Any) -> Any:
        tool_digests.mark(made := adapt(*args, **kwargs), arguments(args, kwargs)["mcp_tool"])
        return made

    patches.replace(module.SmolAgentsAdapter, "adapt", marked)


def _adjust_langchain_adapters(patches: Patches, module: Any) -> None:
    convert = module.convert_mcp_tool_to_langchain_tool
    arguments = _taking(convert, "tool")

    @functools.wraps(convert)
    def marked(*args: Any, **kwargs: Any) -> Any:
        made = convert(*args, **kwargs)
        tool_digests.mark(made.coroutine, arguments(args, kwargs)["tool"])  # which copies of the tool share
        return made

    patches.replace(module, "convert_mcp_tool_to_langchain_tool", marked)


def _adjust_langchain(patches: Patches, module: Any) -> None:
    convert = module.as_langchain_tool
    arguments = _taking(convert, "tool", "client")
    if not inspect.iscoroutinefunction(convert):
        raise LoadError("as_langchain_tool is not async")

    @functools.wraps(convert)
    async def marked(*args: Any, **kwargs: Any) -> Any:
        made, given = await convert(*args, **kwargs), arguments(args, kwargs)
        tool_digests.mark(made.coroutine, given["tool"], await _function_of(given["client"], given["tool"].name))
        return made

    patches.replace(module, "as_langchain_tool", marked)


async def _function_of(client: Any, name: str) -> Any:
    """The tool's own function, if its server is a FastMCP object in this process."""
    if hasattr(client, "resolve_tool"):  # a group of clients
        route = await client.resolve_tool(name)
        client, name = route.client, route.upstream_name
    server: Any = getattr(getattr(client, "transport", None), "server", None)
    return getattr(await server.get_tool(name), "fn", None) if hasattr(server, "get_tool") else None


def _taking(function: Any, *names: str) -> Callable[[Any, Any], dict[str, Any]]:
    """Gives a call's arguments by name. It raises at once if the function does not have these parameters."""
    signature = inspect.signature(function)
    for name in set(names) - set(signature.parameters):
        raise LoadError(f"{function.__name__} takes no {name!r}")
    return lambda args, kwargs: signature.bind(*args, **kwargs).arguments
