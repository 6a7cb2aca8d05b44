"""The MCP server that library_desk.py starts."""

from mcp.server.fastmcp import FastMCP

BOOKS = {"B-17": "Dune (abridged)", "B-42": "Dune (complete)", "B-58": "Emma (complete)"}

server = FastMCP("library", log_level="WARNING")


@server.tool()
def find_books(title: str) -> str:
    """Lists the books with this title, each with its shelf mark."""
    return "; ".join(f"{mark}: {name}" for mark, name in BOOKS.items() if title.lower() in name.lower()) or "None."


@server.tool()
def reserve(mark: str) -> str:
    """Reserves the book with this shelf mark."""
    return f"Reserved {BOOKS[mark]}."


if __name__ == "__main__":
    server.run()
