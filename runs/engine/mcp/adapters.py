"""Hooks into `mcp` and the two libraries that make tools from it: mcpadapt, for smolagents, and LangChain's."""

from __future__ import annotations

import contextlib
import functools
import importlib
from collections.abc import Callable
from importlib import metadata
from typing import Any

from ..loading import hooks
from . import tools
from .links import Link, only_one


def install() -> None:
    hooks.after_import(
        {
            "mcp.client.session": _of_sessions("adjust_session"),
            "mcp.client.stdio": _of_sessions("adjust_stdio"),
            "mcp.client.streamable_http": _of_sessions("adjust_http"),
            "mcp.client.sse": _of_sessions("adjust_sse"),
            "mcpadapt.core": _adjust_client,
            "mcpadapt.smolagents_adapter": _adjust_smolagents,
            "langchain_mcp_adapters.tools": _adjust_langchain,
        }
    )


def _of_sessions(name: str) -> Callable[[Any], None]:
    """Another major version is left as it is, and so is a module that lacks the names."""

    def adjust(module: Any) -> None:
        with contextlib.suppress(metadata.PackageNotFoundError, AttributeError):
            if metadata.version("mcp").startswith("1."):
                getattr(importlib.import_module(".sessions", __package__), name)(module)

    return adjust


def _adjust_client(module: Any) -> None:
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
                Link.to_url(it["url"]) if isinstance(it, dict) else Link.to_command(it) for it in client.serverparams
            ]
            silent = Link(" or ".join(link.name for link in links))
            raise silent.error(f"gave no answer within {client.connect_timeout} s of connecting.", error) from error
        if failure := getattr(client, "failure", None):
            raise failure

    module.MCPAdapt._run_loop, module.MCPAdapt.start = run_and_tell, start_or_raise


def _adjust_smolagents(module: Any) -> None:
    adapt = module.SmolAgentsAdapter.adapt

    @functools.wraps(adapt)
    def marked(adapter: Any, func: Any, mcp_tool: Any) -> Any:
        tools.mark(made := adapt(adapter, func, mcp_tool), mcp_tool)
        return made

    module.SmolAgentsAdapter.adapt = marked


def _adjust_langchain(module: Any) -> None:
    convert = module.convert_mcp_tool_to_langchain_tool

    @functools.wraps(convert)
    def marked(session: Any, tool: Any, **options: Any) -> Any:
        made = convert(session, tool, **options)
        tools.mark(made.coroutine, tool)  # which copies of the tool share
        return made

    module.convert_mcp_tool_to_langchain_tool = marked
