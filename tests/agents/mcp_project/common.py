import os
import sys

STDIO = {"command": sys.executable, "args": ["till.py"]}
URL = f"http://localhost:{os.environ['TILL_PORT']}/mcp"


def graph_with(tools):
    """Pays the amount in its last message."""
    from langchain_core.messages import AIMessage
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    def decide(state):
        call = {"name": "pay", "args": {"amount": int(state["messages"][-1].content)}, "id": "call"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    builder = StateGraph(MessagesState).add_sequence([decide, ("tools", tools if callable(tools) else ToolNode(tools))])
    return builder.add_edge(START, "decide").compile()


def agent_with(tools):
    """Pays the amount that is its task."""
    from smolagents import ChatMessage, CodeAgent, Model

    class Payer(Model):
        def generate(self, messages, **options):
            amount = messages[1].content[0]["text"].split()[-1]
            code = "final_answer('gave up')" if messages[2:] else f"final_answer(pay(amount={amount}))"
            return ChatMessage("assistant", f"<code>\n{code}\n</code>")

    return CodeAgent(tools, Payer(model_id="payer"))
