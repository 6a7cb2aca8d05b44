"""The LangGraph driver."""
