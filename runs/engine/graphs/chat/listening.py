"""Hears a model's tokens, and has it stream where that changes nothing."""

from __future__ import annotations

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from ... import settings
from ...recording.calls import Call

STREAM = settings.is_on("FORKPOINT_STREAM_TOKENS", default=True)


class _Listener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, call: Call) -> None:
        self._call = call
        self._last: Any = None

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        if chunk is None:
            self._call.stream(str(token))
        elif chunk is not self._last:
            self._last = chunk
            self._call.stream(chunk_text(chunk.message))


class _StreamingListener(_Listener):
    """A handler with these two methods makes a model stream even when it is invoked."""

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    def tap_output_aiter(self, run_id: Any, output: Any) -> Any:
        return output


def listen(call: Call, model: Any, run_manager: Any, kwargs: dict[str, Any], is_async: bool) -> dict[str, Any]:
    """Hears the tokens. Returns the options for the call."""
    if run_manager is None:
        return kwargs
    streamed = model._should_stream(async_api=is_async, run_manager=run_manager, **kwargs)
    listener = _StreamingListener(call) if STREAM and _streams_the_same(model, kwargs) else _Listener(call)
    run_manager.handlers = [*run_manager.handlers, listener]
    now_streams = not streamed and model._should_stream(async_api=is_async, run_manager=run_manager, **kwargs)
    # An OpenAI-compatible server reports the usage of a streamed reply only when asked.
    loses_usage = now_streams and getattr(model, "stream_usage", True) is not True
    return {"stream_usage": True, **kwargs} if loses_usage and hasattr(model, "_should_stream_usage") else kwargs


def _streams_the_same(model: Any, kwargs: dict[str, Any]) -> bool:
    """Streaming must not skip a subclass's own `_generate`, or drop a part of the reply."""
    if "response_format" in kwargs or getattr(model, "n", None) not in (None, 1):
        return False
    for kind in type(model).__mro__:
        defined = vars(kind).keys()
        if {"_stream", "_astream"} & defined:
            return not kind.__module__.startswith("langchain_core.")  # its fakes drop tool calls
        if {"_generate", "_agenerate"} & defined:
            return False
    return False


def chunk_text(chunk: Any) -> str:
    calls = getattr(chunk, "tool_call_chunks", [])
    return str(chunk.text) + "".join(
        f"{call['name'] + ' ' if call['name'] else ''}{call['args'] or ''}" for call in calls
    )
