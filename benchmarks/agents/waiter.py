"""45 steps, each with a model that takes a second to answer."""

import time
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import END, START, MessagesState, StateGraph

STEPS = 45


class Slow(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "slow"

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> ChatResult:
        time.sleep(1)
        return ChatResult(generations=[ChatGeneration(message=AIMessage(f"Reply {len(messages)}"))])


model = Slow()
builder = StateGraph(MessagesState).add_node("talk", lambda state: {"messages": model.invoke(state["messages"])})
builder.add_edge(START, "talk").add_conditional_edges(
    "talk", lambda it: "talk" if len(it["messages"]) <= STEPS else END
)
graph = builder.compile()
