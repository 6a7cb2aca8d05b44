"""Records and steers smolagents agents, by driving their loop with a small graph."""

from __future__ import annotations

from forkpoint.integrations.smolagents.internals import PATCHES


def install() -> None:
    """It needs the LangGraph integration too."""
    from forkpoint.integrations.smolagents import driver, long_lived_agents, warm_up  # a recorded program has none

    PATCHES.install(driver.patch, long_lived_agents.patch, warm_up.patch)


def uninstall() -> None:
    PATCHES.undo()
