"""The calls of LangChain's embedding models."""

from __future__ import annotations

import array
import functools
import importlib
import inspect
from contextlib import AbstractContextManager
from typing import Any

from forkpoint.integrations import cache_guard, library_traffic, token_usage
from forkpoint.integrations.patches import Patches
from forkpoint.recording.calls import Call
from forkpoint.recording.context import left_alone
from forkpoint.recording.kept_answers import KEPT
from forkpoint.recording.requests import CallRequest
from forkpoint.store.calls import LARGEST_BODY, WIRE, CallKind, Tokens
from forkpoint.text import one_line, plural

_NUMPY_FLOATS = ("float16", "float32", "float64")


def patch(patches: Patches) -> None:
    wrappers = {
        name: functools.partial(_recorded, name == "embed_query") for name in ("embed_query", "embed_documents")
    }
    patches.after_import(
        "langchain_core.embeddings.embeddings",
        lambda module: cache_guard.wrap_subclasses(patches, module.Embeddings, {**wrappers}),
    )


def _recorded(is_query: bool, original: Any) -> Any:
    def embed(model: Any, *args: Any, **kwargs: Any) -> Any:
        if library_traffic.is_loading_agent() and (request := _request(model, is_query, args, kwargs)):
            with left_alone():
                return _kept(request, is_query) or _keep(request, original(model, *args, **kwargs), is_query)
        if not (step := library_traffic.step_of_request()) or not (request := _request(model, is_query, args, kwargs)):
            return original(model, *args, **kwargs)
        with step[0].calls.making(step[1], request) as call, _counting(call):
            return (
                _restored(call.result, is_query)
                if call.answered
                else _finish(call, original(model, *args, **kwargs), is_query)
            )

    async def embed_later(model: Any, *args: Any, **kwargs: Any) -> Any:
        if library_traffic.is_loading_agent() and (request := _request(model, is_query, args, kwargs)):
            with left_alone():
                return _kept(request, is_query) or _keep(request, await original(model, *args, **kwargs), is_query)
        if not (step := library_traffic.step_of_request()) or not (request := _request(model, is_query, args, kwargs)):
            return await original(model, *args, **kwargs)
        with await step[0].calls.making_later(step[1], request) as call, _counting(call):
            if call.answered:
                return _restored(call.result, is_query)
            return _finish(call, await original(model, *args, **kwargs), is_query)

    return embed_later if inspect.iscoroutinefunction(original) else embed


def _request(model: Any, is_query: bool, args: Any, kwargs: dict[str, Any]) -> CallRequest | None:
    """None if the texts come from an iterator, which reading would use up."""
    options = dict(kwargs)
    given = args[0] if args else options.pop("text" if is_query else "texts", None)
    if not is_query and not isinstance(given, (list, tuple)):
        return None
    model = getattr(model, "underlying_embeddings", model)
    named = (getattr(model, field, None) for field in ("model", "model_name", "model_id"))
    name = next((it for it in named if isinstance(it, str)), type(model).__name__)
    sizes = {field: it for field in ("dimensions", "size") if type(it := getattr(model, field, None)) is int}
    content = {"query": given} if is_query else {"texts": list(given)}
    content |= {"options": options} if (options := {**sizes, **options}) else {}
    gist = f"{name}({one_line(str(given), 100)!r})" if is_query else f"{name}({plural(len(given), 'text')})"
    provider = token_usage.provider_of(model)
    return CallRequest(CallKind.EMBEDDING, name, content, content, provider=provider, gist=gist, is_plain_code=True)


def _counting(call: Call) -> AbstractContextManager[None]:
    """LangChain drops the usage, so it is read from the model's responses."""

    def add(tokens: Tokens) -> None:
        call.tokens = Tokens(tokens.input_tokens + (call.tokens.input_tokens if call.tokens else 0), 0)

    return left_alone(hears_tokens=add)


def _kept(request: CallRequest, is_query: bool) -> Any:
    return _restored(KEPT.find(request.gist, [request.name, request.content]), is_query)


def _keep(request: CallRequest, result: Any, is_query: bool) -> Any:
    stored, size = _packed(result, is_query)
    if size <= LARGEST_BODY:
        KEPT.keep(request.gist, [request.name, request.content], stored, size)
    return result


def _finish(call: Call, result: Any, is_query: bool) -> Any:
    stored, size = _packed(result, is_query)
    call.is_whole = size <= LARGEST_BODY
    call.finish(stored, call.tokens)
    return result


def _packed(result: Any, is_query: bool) -> tuple[Any, int]:
    """Vectors of floats are packed: nobody reads them, and they are many. Also gives their size in bytes."""
    vectors, stored, size = [result] if is_query else result, result, 0
    if kind := _kind_of_numbers(vectors):
        size = len(vectors) * len(vectors[0]) * 8
        packed = b"".join(array.array("d", it).tobytes() for it in vectors) if size <= LARGEST_BODY else b""
        wire = {"floats": packed, **({} if kind is float else {"numpy": kind.__name__})}
        stored = {"vectors": len(vectors), "dimensions": len(vectors[0]), WIRE: wire}
    return stored, size


def _kind_of_numbers(vectors: Any) -> type | None:
    """Python's float or one of NumPy's, if they are lists of one length that hold nothing else."""
    if type(vectors) is not list or any(type(it) is not list or len(it) != len(vectors[0]) for it in vectors):
        return None
    kind, *others = {kind for it in vectors for kind in map(type, it)} or [object]
    is_float = kind is float or (kind.__module__ == "numpy" and kind.__name__ in _NUMPY_FLOATS)
    return kind if is_float and not others else None


def _restored(stored: Any, is_query: bool) -> Any:
    if not isinstance(stored, dict) or WIRE not in stored:
        return stored
    floats, size = array.array("d", stored[WIRE]["floats"]).tolist(), stored["dimensions"]
    if (name := stored[WIRE].get("numpy")) in _NUMPY_FLOATS:
        floats = list(importlib.import_module("numpy").array(floats, name))
    vectors = [floats[at : at + size] for at in range(0, len(floats), size)]
    return vectors[0] if is_query else vectors
