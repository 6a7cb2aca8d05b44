import asyncio

from common import URL, graph_with
from langchain_mcp_adapters.client import MultiServerMCPClient

graph = graph_with(asyncio.run(MultiServerMCPClient({"till": {"url": URL, "transport": "http"}}).get_tools()))
