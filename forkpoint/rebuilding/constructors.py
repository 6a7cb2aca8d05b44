"""Hooks the constructors of graphs and agents. It imports none of their libraries."""

from __future__ import annotations

from collections.abc import Callable


def watch(prepare: Callable[[], None] = lambda: None) -> None:
    """Notes how each graph and agent is built from now on."""


def unwatch() -> None:
    pass
