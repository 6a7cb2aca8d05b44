"""Recognises the parts of a graph that have no public class or attribute."""

from __future__ import annotations

from typing import Any

from langchain_core.runnables import RunnableGenerator

from forkpoint.integrations.langgraph.internals.compatibility import TaskFunction


def is_task(value: Any) -> bool:
    """Whether it is a function with `@task` on it."""
    return type(value) is TaskFunction


def is_async_generator(runnable: Any) -> bool:
    return isinstance(runnable, RunnableGenerator) and not hasattr(runnable, "_transform")


def functions_of_node(graph: Any, name: str) -> list[Any]:
    bound = getattr(getattr(graph, "nodes", {}).get(name), "bound", None)
    return [it for it in (getattr(bound, "func", None), getattr(bound, "afunc", None)) if it]
