"""The embeddings that an `InMemoryStore` keeps beside its items."""

from __future__ import annotations

from typing import Any


def copy_vectors(source: Any, target: Any, namespace: tuple[str, ...], key: str) -> None:
    target._vectors[namespace][key] = source._vectors[namespace][key]
