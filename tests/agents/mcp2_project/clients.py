"""Graphs on LangChain's own MCP client. Run as a script, it prints what the bare library gives."""

import asyncio
import gc
import os
import sys
from pathlib import Path

if gc.isenabled():
    gc.set_threshold(*gc.get_threshold()[:2], 200)  # full collections are a tenth of the work of these imports

from fastmcp import Client
from fastmcp.client.group import ClientGroup
from langchain.mcp import MCPAdapter
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

URL = f"http://127.0.0.1:{os.environ['TILL_PORT']}/mcp"
STDIO = {"command": sys.executable, "args": ["till.py"]}


def in_process():
    import till

    return till.server


def unseen():
    """A server of the `mcp` package's own, in this process, whose functions are not at hand."""
    from mcp.server import MCPServer

    server = MCPServer("unseen")
    server.add_tool(lambda amount: f"paid {amount}", name="pay")
    return server


TARGETS = {
    "http": lambda: URL,
    "script": lambda: Path("till.py"),
    "several": lambda: {"mcpServers": {"near": STDIO, "far": {"url": URL}}},
    "group": lambda: ClientGroup({"near": Client(Path("till.py"))}),
    "in-process": in_process,
    "unseen": unseen,
    "no-limit": lambda: Client(Path("till.py")),
    "absent": lambda: {"mcpServers": {"till": {"command": "no-such-till"}}},
    "wrong-path": lambda: f"{URL}/elsewhere",
}


async def own_wrappers():
    client = Client(Path("till.py"))

    async def call(**arguments):
        async with client:
            return (await client.call_tool("pay", arguments)).data

    async with client:
        listed = await client.list_tools()
    return [StructuredTool(name=it.name, args_schema=it.input_schema, coroutine=call) for it in listed]


async def make(config):
    settings = config["configurable"]
    os.environ["FORKPOINT_MCP_TIMEOUT"] = ""
    way = settings.get("way", "http")

    async def listed():
        return await (own_wrappers() if way == "wrapped" else MCPAdapter(TARGETS[way]()).list_tools())

    tools = [] if settings.get("in_node") else await listed()
    os.environ["FORKPOINT_MCP_TIMEOUT"] = settings.get("timeout", "")

    def decide(state):
        name = "near_pay" if way in ("several", "group") else "pay"
        call = {"name": name, "args": {"amount": int(state["messages"][-1].content)}, "id": "call"}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    async def act(state):
        return await ToolNode(tools or await listed()).ainvoke(state)

    return StateGraph(MessagesState).add_sequence([decide, act]).add_edge(START, "decide").compile()


async def bare(way, amount):
    graph = await make({"configurable": {"way": way}})
    print((await graph.ainvoke({"messages": [amount]}))["messages"][-1].text)


if __name__ == "__main__":
    asyncio.run(bare(*sys.argv[1:]))
