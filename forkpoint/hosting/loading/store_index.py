"""`store.index` of a langgraph.json, which makes the Store's search semantic."""

from __future__ import annotations

import functools
import os
from dataclasses import replace
from typing import Any

from langchain_core.embeddings import Embeddings
from langgraph.store.base import ensure_embeddings
from langgraph.store.memory import InMemoryStore

from forkpoint.errors import LoadError
from forkpoint.hosting.loading import project_import
from forkpoint.hosting.loading.target import Target
from forkpoint.recording import tracebacks


def load(target: Target) -> dict[str, Any] | None:
    """The index as `InMemoryStore` takes it."""
    if not target.store_index:
        return None
    named = target.store_index["embed"]
    embed = _imported(target, named) if ".py:" in named else named
    try:
        return {**target.store_index, "embed": ensure_embeddings(embed)}
    except Exception as error:
        raise LoadError(
            f"{target.project}: store.index.embed is {named!r}, which does not load. {tracebacks.summary_of(error)}"
        ) from error


def _imported(target: Target, named: str) -> Any:
    file, _, attribute = named.rpartition(":")
    source = os.path.abspath(os.path.join(target.root, file))
    about = f"{target.project}: store.index.embed is {named!r}"
    if not os.path.isfile(source):
        raise LoadError(f"{about}, and there is no file {source}.")
    module = project_import.import_beside(replace(target, source=source, is_file=True, attribute=attribute))
    try:
        embed = functools.reduce(getattr, attribute.strip().split("."), module)
    except AttributeError:
        raise LoadError(f"{about}, and that file has no {attribute!r}.") from None
    if not (callable(embed) or isinstance(embed, Embeddings)):
        raise LoadError(f"{about}, which is a {type(embed).__name__}. Name a function or an Embeddings object.")
    return embed


def with_store(graph: Any, supplied: InMemoryStore) -> tuple[Any, list[str]]:
    """The graph with Forkpoint's Store, unless it has its own. The sentence says if the index is then not used."""
    own = graph.store
    if own is None:
        return graph.copy({"store": supplied}), []
    if supplied.index_config is None or getattr(own, "embeddings", None) is supplied.embeddings:
        return graph, []
    if isinstance(own, InMemoryStore) and own.index_config is None:
        own.index_config, own.embeddings = supplied.index_config, supplied.embeddings
        return graph, []
    return graph, [f"Forkpoint ignores store.index of langgraph.json: the graph has its own {type(own).__name__}."]
