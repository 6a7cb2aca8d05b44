"""Records and steers smolagents agents, by driving their loop with a small graph."""

from __future__ import annotations

from forkpoint.integrations.smolagents.internals import PATCHES


def install() -> None:
    """It needs the LangGraph integration too."""
    # A recorded program imports only some of these.
    from forkpoint.integrations.smolagents import driver, long_lived_agents, tool_calls, warm_up

    PATCHES.install(driver.patch, long_lived_agents.patch, tool_calls.patch, warm_up.patch)


def uninstall() -> None:
    PATCHES.undo()
