"""Which constructors are watched, and in what surroundings."""

from __future__ import annotations

from collections.abc import Callable

FUNCTIONS = {"create_agent": "langchain.agents.factory", "create_deep_agent": "deepagents.graph"}
CLASSES = ("CodeAgent", "ToolCallingAgent")
COMPILE, ENTRYPOINT = "compile", "entrypoint"


class Watch:
    folder = ""  # the program's working folder when the watch began
    prepare: Callable[[], None] = staticmethod(lambda: None)  # readies the secrets
