"""The settings that decide what a retriever finds, in a form that is the same in every process."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import Any

from forkpoint.integrations import tool_code
from forkpoint.masking import setting_names
from forkpoint.values import shapes

LONGEST = 50  # items. A longer list is a retriever's documents
DEEPEST = 5
_LOCAL = ("name", "tags", "metadata", "verbose", "callbacks")
_COLLECTIONS = ("collection_name", "_collection_name", "index_name", "table_name", "namespace", "_namespace")


def is_retriever(value: Any) -> bool:
    return bool(among([value]))


def among(values: Iterable[Any]) -> list[Any]:
    module = sys.modules.get("langchain_core.retrievers")
    return [it for it in values if module.BaseRetriever in type(it).__mro__] if module else []


def of(retriever: Any, depth: int = 0) -> dict[str, Any]:
    fields = {name: getattr(retriever, name, None) for name in type(retriever).model_fields if name not in _LOCAL}
    found = {name: as_data(it, depth) for name, it in fields.items() if not setting_names.names_a_secret(name)}
    store = fields.get("vectorstore")
    return {
        name: it
        for name, it in (found | (of_store(store) if store is not None else {})).items()
        if it not in (None, {}, [])
    }


def of_store(store: Any) -> dict[str, Any]:
    named = {name.lstrip("_"): vars(store).get(name) for name in _COLLECTIONS} if hasattr(store, "__dict__") else {}
    return {"vectorstore": type(store).__name__, **{name: it for name, it in named.items() if isinstance(it, str)}}


def as_data(value: Any, depth: int = 0) -> Any:
    """A function, such as a filter, stands as a digest of its code. Any other object stands as its class."""
    if shapes.is_scalar(value):
        return value
    if depth < DEEPEST and is_retriever(value):
        return {"retriever": type(value).__name__, **of(value, depth + 1)}
    if depth < DEEPEST and isinstance(value, dict) and len(value) <= LONGEST:
        return {str(key): as_data(it, depth + 1) for key, it in value.items()}
    if depth < DEEPEST and isinstance(value, (list, tuple)) and len(value) <= LONGEST:
        return [as_data(it, depth + 1) for it in value]
    return tool_code.digest_of_function(value) or type(value).__name__
