"""A chat whose model is sent every message, and answers at once."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import START, MessagesState, StateGraph


class Counting(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "counting"

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=AIMessage(f"I have read {len(messages)} messages."))])


model = Counting()
builder = StateGraph(MessagesState).add_node("answer", lambda state: {"messages": model.invoke(state["messages"])})
chat = builder.add_edge(START, "answer").compile()
