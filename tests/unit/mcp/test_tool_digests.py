"""Which tools are identified by their MCP definition."""

from forkpoint.integrations.mcp import tool_digests


def test_any_other_tool_is_left_to_its_own_code():
    assert tool_digests.digest_of(lambda: None) == ""
