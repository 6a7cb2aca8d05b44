"""Turns the rows of a thread that a stock LangGraph saver wrote into runs. It runs nothing that they name."""
