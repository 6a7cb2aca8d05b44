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


def so_far() -> list[str]:
    return list(_sentences)


def pass_to(listener: Callable[[str], None]) -> None:
    """Gives it those so far, and each later one."""
    _listeners.append(listener)
    for sentence in so_far():
        listener(sentence)
