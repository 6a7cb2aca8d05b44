from fakes import Chat
from langgraph.graph import START, MessagesState, StateGraph


async def reply(state):
    return {"messages": [await Chat(streaming=True).ainvoke(state["messages"])]}


graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
