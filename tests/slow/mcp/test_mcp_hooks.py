"""A hook into an MCP library that no longer fits says so, and its tools are then not taken for unchanged."""

import json

import pytest

from tests.support.files import write
from tests.support.product import Product

FILES = {
    "langchain_mcp_adapters/__init__.py": "",
    "langchain_mcp_adapters/tools.py": """
        from langchain_core.tools import StructuredTool
        def renamed(name):
            return StructuredTool.from_function(lambda: "paid", name=name, description="Pays.")
    """,
    "agent.py": """
        from langchain_mcp_adapters.tools import renamed
        from langgraph.func import entrypoint
        graph = entrypoint()(lambda given: renamed("pay").invoke({}))
    """,
    "langgraph.json": json.dumps({"graphs": {"agent": "./agent.py:graph"}}),
}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    write(folder := tmp_path_factory.mktemp("renamed"), FILES)
    with Product(folder, data=folder / "data") as product:
        yield product


def test_the_agents_page_and_the_run_say_so_and_a_fork_asks(served):
    run, sentence = served.finished("agent"), "hook does not fit this version of langchain_mcp_adapters"
    with served.signed_in() as pages:
        assert sentence in pages.get("/agents/").text and sentence in run["warnings"][0]
    assert run.fork(0).wait("waiting").questions()[0]["kind"] == "unrecorded"
