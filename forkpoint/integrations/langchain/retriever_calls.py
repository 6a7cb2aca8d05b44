"""The calls of LangChain's retrievers, and the searches of its vector stores."""

from __future__ import annotations

import functools
import inspect
from typing import Any

from forkpoint.integrations import cache_guard, library_traffic, retriever_settings
from forkpoint.integrations.langchain import documents
from forkpoint.integrations.patches import Patches
from forkpoint.recording.calls import Call
from forkpoint.recording.context import here
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.session import Session
from forkpoint.recording.steps import Task
from forkpoint.store.calls import CallKind

_SEARCHES = (
    "similarity_search",
    "similarity_search_by_vector",
    "similarity_search_with_score",
    "similarity_search_with_relevance_scores",
    "max_marginal_relevance_search",
)


def patch(patches: Patches) -> None:
    def patch_retrievers(module: Any) -> None:
        for name in ("invoke", "ainvoke"):
            patches.wrap(module.BaseRetriever, name, functools.partial(_recorded, _of_retriever))

    def patch_stores(module: Any) -> None:
        wrappers = {name: functools.partial(_recorded, functools.partial(_of_search, name)) for name in _SEARCHES}
        cache_guard.wrap_subclasses(patches, module.VectorStore, {**wrappers})

    patches.after_import("langchain_core.retrievers", patch_retrievers)
    patches.after_import("langchain_core.vectorstores.base", patch_stores)


def _recorded(describe: Any, original: Any) -> Any:
    def retrieve(*args: Any, **kwargs: Any) -> Any:
        if not (found := _call(describe, args, kwargs)):
            return _scored(original(*args, **kwargs))
        (session, task), request, has_scores = found
        with session.calls.making(task, request) as call, call.entered():
            call.live.scores = {}
            return _answer(call, has_scores) if call.answered else _finish(call, original(*args, **kwargs))

    async def retrieve_later(*args: Any, **kwargs: Any) -> Any:
        if not (found := _call(describe, args, kwargs)):
            return _scored(await original(*args, **kwargs))
        (session, task), request, has_scores = found
        with await session.calls.making_later(task, request) as call, call.entered():
            call.live.scores = {}
            return _answer(call, has_scores) if call.answered else _finish(call, await original(*args, **kwargs))

    return retrieve_later if inspect.iscoroutinefunction(original) else retrieve


def _call(describe: Any, args: Any, kwargs: Any) -> tuple[tuple[Session, Task], CallRequest, bool] | None:
    step = library_traffic.step_of_request()
    if not step or not (described := describe(step[0], *args, **kwargs)):
        return None
    name, content, has_scores = described
    return step, CallRequest(CallKind.RETRIEVER, name, content, content, is_plain_code=True), has_scores


def _of_retriever(session: Session, retriever: Any, input: Any, config: Any = None, **options: Any) -> Any:
    settings = session.codec.look({**retriever_settings.of(retriever), **_plain(options)})
    return retriever.get_name(), {"query": input, **({"options": settings} if settings else {})}, False


def _of_search(method: str, session: Session, store: Any, *args: Any, **options: Any) -> Any:
    """A search within a retrieval is a part of that."""
    if _scores() is not None:
        return None
    named = {**dict(zip(("query", "k", *map(str, range(3, len(args) + 1))), args, strict=False)), **options}
    query = named.pop("query", None)
    settings = session.codec.look({"search": method, **retriever_settings.of_store(store), **_plain(named)})
    return type(store).__name__, {"query": query, "options": settings}, "score" in method


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    return {name: retriever_settings.as_data(it) for name, it in options.items()}


def _scores() -> dict[int, float] | None:
    return here().live_calls[-1].scores if here().calls else None


def _scored(found: Any) -> Any:
    """Notes the scores of a search for the retrieval around it, which may drop them."""
    if (scores := _scores()) is not None and documents.are_pairs(found):
        scores.update({id(document): float(score) for document, score in found})
    return found


def _finish(call: Call, found: Any) -> Any:
    call.finish(documents.to_stored(found, call.live.scores or {}))
    return found


def _answer(call: Call, has_scores: bool) -> Any:
    return documents.from_stored(call.result, has_scores)
