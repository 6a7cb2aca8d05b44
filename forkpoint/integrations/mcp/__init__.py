"""What an agent with MCP tools needs: errors that name the server, and a way to tell that a tool has changed."""
