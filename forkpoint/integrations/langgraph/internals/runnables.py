"""Recognises the parts of a graph that have no public class or attribute."""

from __future__ import annotations

from typing import Any

from langchain_core.runnables import RunnableGenerator, RunnableLambda

from forkpoint.integrations.langgraph.internals.compatibility import RunnableCallable, RunnableSeq, TaskFunction


def is_task(value: Any) -> bool:
    """Whether it is a function with `@task` on it."""
    return type(value) is TaskFunction


def is_async_generator(runnable: Any) -> bool:
    return isinstance(runnable, RunnableGenerator) and not hasattr(runnable, "_transform")


def functions_of_node(graph: Any, name: str) -> list[Any]:
    return _functions_of(getattr(getattr(graph, "nodes", {}).get(name), "bound", None))


def callees_of_task(runnable: Any) -> tuple[Any, list[Any]]:
    """What a node calls, and what each conditional edge that leaves it does."""
    node, *writers = runnable.steps if type(runnable) is RunnableSeq else [runnable]
    branches = (getattr(vars(it).get("func"), "__self__", None) for it in writers)
    return _callee(node), [_callee(it.path) for it in branches if isinstance(it, tuple) and hasattr(it, "path")]


def _callee(runnable: Any) -> Any:
    if type(runnable) in (RunnableCallable, RunnableLambda):
        return next(iter(_functions_of(runnable)), None)
    return getattr(type(runnable), "invoke", None)


def _functions_of(runnable: Any) -> list[Any]:
    return [it for it in (getattr(runnable, "func", None), getattr(runnable, "afunc", None)) if it is not None]
