import os
from contextlib import asynccontextmanager

from common import STDIO, URL, graph_with
from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools
from langgraph.prebuilt import ToolNode

client = MultiServerMCPClient({"stdio": {**STDIO, "transport": "stdio"}, "http": {"url": URL, "transport": "http"}})


@asynccontextmanager
async def session(config):
    async with client.session("stdio") as opened:
        yield graph_with(await load_mcp_tools(opened))


async def in_node(config):
    settings = config["configurable"]
    os.environ["FORKPOINT_MCP_TIMEOUT"] = settings.get("timeout", "")
    if "server" in settings:
        await MultiServerMCPClient({"other": settings["server"]}).get_tools()

    async def tools(state):
        if settings.get("directly"):
            async with client.session("http") as opened:
                await opened.call_tool("pay", {"amount": 77})
            return {}
        return await ToolNode(await client.get_tools(server_name="http")).ainvoke(state)

    return graph_with(tools)
