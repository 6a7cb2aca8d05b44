"""What a project's own files say: its targets, its langgraph.json and its .env."""
