"""Twenty steps, each with a model that answers at once."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import END, START, MessagesState, StateGraph


class Instant(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "instant"

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> ChatResult:
        reply = AIMessage(f"Reply {len(messages)} to {messages[0].content}")
        return ChatResult(generations=[ChatGeneration(message=reply)])


model = Instant()
builder = StateGraph(MessagesState).add_node("talk", lambda state: {"messages": model.invoke(state["messages"])})
builder.add_edge(START, "talk").add_conditional_edges("talk", lambda it: "talk" if len(it["messages"]) <= 20 else END)
graph = builder.compile()
