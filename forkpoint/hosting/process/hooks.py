"""Installs the integrations in a process that will load an agent."""

from __future__ import annotations

import contextlib

from forkpoint.errors import LoadError
from forkpoint.integrations import versions


def install() -> None:
    versions.check("langgraph")
    from forkpoint.integrations import commands, files, http, langchain, langgraph, mcp, outside, stdlib

    for integration in (files, mcp, langgraph, langchain, stdlib, http, commands, outside):
        integration.install()


def install_for_smolagents() -> None:
    if versions.is_installed("smolagents"):
        with contextlib.suppress(LoadError):  # it matters only to an agent that uses smolagents
            versions.check("smolagents")
            from forkpoint.integrations import smolagents
            from forkpoint.integrations.smolagents import state_editor  # noqa: F401  # for a fork's check

            smolagents.install()
