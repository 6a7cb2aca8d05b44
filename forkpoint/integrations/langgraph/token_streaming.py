"""Makes a run's models stream, if the run asks for that. Otherwise they stream only if the agent's code does."""

from __future__ import annotations

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers._streaming import _StreamingCallbackHandler

from forkpoint import settings
from forkpoint.integrations.langgraph.internals.compatibility import loops
from forkpoint.integrations.patches import Patches
from forkpoint.recording.context import here
from forkpoint.recording.session import Session

_STREAMS_BY_DEFAULT = settings.is_on("FORKPOINT_STREAM_TOKENS")


class _AskToStream(BaseCallbackHandler, _StreamingCallbackHandler):  # type: ignore[type-arg]
    """Makes a model stream under `invoke`, in the way that LangGraph's `messages` stream mode does."""

    run_inline = True

    def tap_output_iter(self, run_id: Any, output: Any) -> Any:
        return output

    def tap_output_aiter(self, run_id: Any, output: Any) -> Any:
        return output


def patch(patches: Patches) -> None:
    patches.wrap(loops.PregelLoop, "__init__", _starting)


def _starting(original: Any) -> Any:
    """The run's own graph gets the handler, and its subgraphs inherit it."""

    def start(loop: Any, *args: Any, **kwargs: Any) -> None:
        original(loop, *args, **kwargs)
        session, is_nested = Session.current(), here().task and not here().is_carried
        if session and not is_nested and loop.manager is not None:
            chosen = session.run.stream_tokens
            if _STREAMS_BY_DEFAULT if chosen is None else chosen:
                loop.manager.inheritable_handlers.append(_AskToStream())

    return start
