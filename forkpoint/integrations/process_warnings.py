"""Sentences about this process that its agent's page and its run must show."""

from __future__ import annotations

from collections.abc import Callable

_sentences: list[str] = []
_listeners: list[Callable[[str], None]] = []


def add(sentence: str) -> None:
    if sentence not in _sentences:
        _sentences.append(sentence)
        for listener in _listeners:
            listener(sentence)


def misfit(module: str, reason: str, loss: str) -> None:
    """Says that a hook into a library could not be made."""
    add(f"Forkpoint's hook does not fit this version of {module.partition('.')[0]} ({reason}), so {loss}.")


def so_far() -> list[str]:
    return list(_sentences)


def pass_to(listener: Callable[[str], None]) -> None:
    """Gives it those so far, and each later one."""
    _listeners.append(listener)
    for sentence in so_far():
        listener(sentence)
