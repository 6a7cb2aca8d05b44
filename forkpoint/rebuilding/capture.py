"""Describes the agent of a top-level call, in the user's own process."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from typing import Any

from forkpoint.values.codec import ValueCodec


@dataclass(frozen=True)
class Described:
    name: str
    recipe: str  # a cell
    config: Any  # JSON, as is `context`
    context: Any
    file: str | None = None
    attribute: str | None = None


def watch_langgraph() -> None:
    """Notes how each graph is built from now on."""


def watch_smolagents() -> None:
    """Notes how each agent is built from now on."""


def describe(subject: Any, config: dict[str, Any], context: Any, codec: ValueCodec) -> Described:
    settings = codec.look(config), codec.look(context)
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        if (file := names.get("__file__")) and "site-packages" not in file:
            for attribute in [name for name, value in list(names.items()) if value is subject]:
                name = f"{os.path.basename(file).removesuffix('.py')}.{attribute}"
                return Described(name, codec.encoder().exact({}), *settings, os.path.abspath(file), attribute)
    return Described(type(subject).__name__, codec.encoder().exact({}), *settings)
