"""What a retrieval found, in the form that a person reads and edits.

That is a list with an object for each document: `page_content`, `metadata`, and an `id` and a `score` if it has them.
A document of another class is kept as it is, under `document`.
"""

from __future__ import annotations

import numbers
from typing import Any

from langchain_core.documents import Document

from forkpoint.errors import EditError


def are_pairs(found: Any) -> bool:
    """Whether it is a list of documents with their scores."""
    return type(found) is list and all(
        type(it) is tuple and len(it) == 2 and isinstance(it[0], Document) and isinstance(it[1], numbers.Real)
        for it in found
    )


def to_stored(found: Any, scores: dict[int, float]) -> Any:
    if are_pairs(found):
        return [_item(*it) for it in found]
    if type(found) is list and all(isinstance(it, Document) for it in found):
        return [_item(it, scores.get(id(it))) for it in found]
    return {"value": found}


def from_stored(stored: Any, has_scores: bool) -> Any:
    """A person may have edited or typed it. A text is a document with no metadata."""
    if isinstance(stored, dict) and list(stored) == ["value"]:
        return stored["value"]
    items = [
        {"page_content": it} if isinstance(it, str) else it for it in (stored if type(stored) is list else [stored])
    ]
    found = [_document(at, it) for at, it in enumerate(items)]
    return [(it, item.get("score", 0.0)) for it, item in zip(found, items, strict=True)] if has_scores else found


def _item(document: Document, score: Any) -> dict[str, Any]:
    item: dict[str, Any] = {"document": document}
    if type(document) is Document:
        item = {"page_content": document.page_content, "metadata": document.metadata}
        item |= {} if document.id is None else {"id": document.id}
    return item if score is None else {**item, "score": score}


def _document(position: int, item: Any) -> Any:
    if isinstance(item, dict) and isinstance(item.get("document"), Document):
        return item["document"]
    if not isinstance(item, dict) or not isinstance(item.get("page_content"), str):
        raise EditError(
            f"/{position}", 'a document is a text, or an object as in {"page_content": "…", "metadata": {}}.'
        )
    if not isinstance(metadata := item.get("metadata", {}), dict):
        raise EditError(f"/{position}/metadata", "a document's metadata is an object.")
    return Document(item["page_content"], metadata=metadata, id=item.get("id"))
