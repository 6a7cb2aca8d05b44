"""Recognises the parts of a graph that have no public class or attribute."""

from __future__ import annotations

from functools import partial
from typing import Any

from langchain_core.runnables.base import RunnableGenerator, RunnableLambda
from langchain_core.runnables.config import run_in_executor

from forkpoint.integrations.langgraph.internals.compatibility import RunnableCallable, RunnableSeq, TaskFunction


def is_task(value: Any) -> bool:
    """Whether it is a function with `@task` on it."""
    return type(value) is TaskFunction


def is_async_generator(runnable: Any) -> bool:
    return isinstance(runnable, RunnableGenerator) and not hasattr(runnable, "_transform")


def functions_of_node(graph: Any, name: str) -> list[Any]:
    return _functions_of(getattr(getattr(graph, "nodes", {}).get(name), "bound", None))


def callees_of_task(runnable: Any) -> tuple[list[Any], list[Any]]:
    """What a node calls, and what each conditional edge that leaves it does."""
    node, *writers = runnable.steps if type(runnable) is RunnableSeq else [runnable]
    branches = (getattr(vars(it).get("func"), "__self__", None) for it in writers)
    routers = (it.path for it in branches if isinstance(it, tuple) and hasattr(it, "path"))
    return _callees(node), [callee for it in routers for callee in _callees(it)]


def _callees(runnable: Any) -> list[Any]:
    """Its sync and its async function, less one that only runs the other in a thread."""
    if issubclass(type(runnable), (RunnableCallable, RunnableLambda)):
        return [it for it in _functions_of(runnable) if not (type(it) is partial and it.func is run_in_executor)]
    return [getattr(type(runnable), "invoke", None)]


def _functions_of(runnable: Any) -> list[Any]:
    return [it for it in (getattr(runnable, "func", None), getattr(runnable, "afunc", None)) if it is not None]
