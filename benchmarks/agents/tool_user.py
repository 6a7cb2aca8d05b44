"""LangChain's stock agent. Its model answers at once, and calls a tool ten times."""

from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult


class Instant(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "instant"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> ChatResult:
        call = {"name": "look_up", "args": {"page": len(messages)}, "id": f"call-{len(messages)}"}
        reply = AIMessage("", tool_calls=[call]) if len(messages) < 20 else AIMessage("Done.")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def look_up(page: int) -> str:
    """Reads a page."""
    return f"Page {page}"


graph = create_agent(Instant(), [look_up])
