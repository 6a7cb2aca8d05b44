"""Hears a model's tokens, if it streams."""

from __future__ import annotations

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.constants import TAG_NOSTREAM

from forkpoint.approvals.interrupt_payloads import as_text
from forkpoint.integrations.langgraph.internals import compatibility
from forkpoint.recording.calls import Call


class _Listener(BaseCallbackHandler):
    run_inline = True

    def __init__(self, call: Call, is_silent: bool) -> None:
        self._call, self._is_silent = call, is_silent
        self._last: Any = None

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, **kwargs: Any) -> None:
        if chunk is None:
            self._show(str(token))
        elif chunk is not self._last:
            self._last = chunk
            self._show(chunk_text(chunk.message))

    def on_stream_event(self, event: Any, **kwargs: Any) -> None:
        if self._last is None:  # a provider may report each piece both ways
            self._show(event_text(event))

    def _show(self, text: str) -> None:
        if not self._is_silent:
            self._call.stream(text)


def listen(call: Call, run_manager: Any) -> None:
    if run_manager is not None:
        run_manager.handlers = [*run_manager.handlers, _Listener(call, TAG_NOSTREAM in run_manager.tags)]


def is_heard(run_manager: Any) -> bool:
    """Whether the manager belongs to a call that is being recorded already."""
    return any(isinstance(handler, _Listener) for handler in run_manager.handlers)


def chunk_text(chunk: Any) -> str:
    calls = getattr(chunk, "tool_call_chunks", [])
    return compatibility.text_of(chunk) + "".join(
        f"{call['name'] + ' ' if call['name'] else ''}{call['args'] or ''}" for call in calls
    )


def event_text(event: Any) -> str:
    """The words in a version 3 event. A tool call is shown once it is whole."""
    block = event.get("content") or {}
    if event["event"] == "content-block-finish" and block.get("type") == "tool_call":
        return f"{block['name']} {as_text(block['args'])}"
    return str((event.get("delta") or {}).get("text", ""))
