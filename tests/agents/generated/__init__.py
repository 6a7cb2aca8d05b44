"""Agents that a seed composes from LangGraph's features, LangChain's middleware and deepagents."""
