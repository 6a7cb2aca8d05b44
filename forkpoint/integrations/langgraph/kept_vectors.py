"""Embeds the items that a Store had already, and keeps their vectors with the run, for a replay with no network."""

from __future__ import annotations

import array
from typing import Any

from forkpoint.recording.kept_answers import KEPT


class KeptVectors:
    def __init__(self, embeddings: Any) -> None:
        self._embeddings = embeddings

    def embed(self, texts: list[str]) -> list[Any]:
        found, missing = _look_up(texts)
        return _completed(texts, found, missing, self._embeddings.embed_documents(missing) if missing else [])

    async def embed_later(self, texts: list[str]) -> list[Any]:
        found, missing = _look_up(texts)
        return _completed(texts, found, missing, await self._embeddings.aembed_documents(missing) if missing else [])


def _look_up(texts: list[str]) -> tuple[dict[str, Any], list[str]]:
    kept = {text: KEPT.find(*_question(text), prefers_live=True) for text in texts}
    found = {text: array.array("d", data).tolist() for text, data in kept.items() if data is not None}
    return found, [text for text in texts if text not in found]


def _completed(texts: list[str], found: dict[str, Any], missing: list[str], vectors: Any) -> list[Any]:
    for text, vector in zip(missing, vectors, strict=False):
        found[text], data = vector, array.array("d", vector).tobytes()
        KEPT.keep(*_question(text), data, len(data))
    return [found[text] for text in texts]


def _question(text: str) -> tuple[str, list[str]]:
    return f"the embedding of the Store's text {text[:60]!r}", ["embedding in the Store", text]
