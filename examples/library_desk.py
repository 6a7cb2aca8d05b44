"""A ToolCallingAgent whose tools come from an MCP server. It reserves the first book that it finds, an abridged one.

Fork before the second `act`, and change `action.0.arguments.mark` to "B-42".
"""

import re
import sys
from pathlib import Path

from example_models import LABEL, Prompt, Reply, agent_model
from mcp import StdioServerParameters
from smolagents import MCPClient, ToolCallingAgent

__forkpoint_label__ = LABEL
__forkpoint_input__ = {"task": "Reserve the complete edition of Dune."}


def script(prompt: Prompt) -> Reply:
    seen = "\n".join(text for role, text in prompt if role == "tool-response")
    if reserved := re.search(r"Reserved .*\.", seen):
        return Reply("That is done.", "final_answer", {"answer": reserved[0]})
    if mark := re.search(r"B-\d+", seen):
        return Reply("I will reserve it.", "reserve", {"mark": mark[0]})
    return Reply("I will look for it.", "find_books", {"title": "Dune"})


library = StdioServerParameters(command=sys.executable, args=[str(Path(__file__).with_name("library_server.py"))])
client = MCPClient(library, structured_output=False)
agent = ToolCallingAgent(client.get_tools(), agent_model(script), stream_outputs=True)
