from common import URL, agent_with
from smolagents import ToolCollection

with ToolCollection.from_mcp({"url": URL, "transport": "streamable-http"}, trust_remote_code=True) as collection:
    agent_with(collection.tools).run("5")
