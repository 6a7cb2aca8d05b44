"""Finds the line of the project's code that a replay's difference is at."""

from __future__ import annotations

import functools
import inspect
import itertools
import linecache
import re
import traceback
from collections.abc import Iterator
from typing import Any

from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.integrations import agent_tools
from forkpoint.integrations.langgraph.internals import runnables
from forkpoint.recording import tracebacks
from forkpoint.store.calls import CallKind
from forkpoint.store.run_file.contents import RunContents


def of_departure(replay: RunContents, found: FoundTarget, graph: Any) -> str:
    """Call it in the thread that left the recording. The more exact places come first."""
    return next(
        (f"{file}:{line}" for file, line in _places(replay, found, graph) if file and tracebacks.is_users(file)), ""
    )


def _places(replay: RunContents, found: FoundTarget, graph: Any) -> Iterator[tuple[str, int]]:
    departure, stack = replay.run.departure or {}, traceback.extract_stack()
    row, is_within = replay.rows.get(departure["checkpoint"]), departure["is_within"]
    if is_within:
        inside = itertools.takewhile(lambda it: "/langgraph/pregel/" not in it.filename, reversed(stack))
        yield from ((it.filename, it.lineno or 0) for it in inside if it.name != "<module>")
        for log in (it for it in reversed(replay.logs) if it.kind == "traceback" and replay.run.status == "failed"):
            frames = re.findall(r'File "(.*)", line (\d+)', log.text.partition("\n\n")[0])
            yield from ((file, int(line)) for file, line in reversed(frames))
    if row:
        ran = (
            it
            for it in replay.calls.values()
            if it.step == row.step and it.kind is CallKind.TOOL and it.source == "live"
        )
        inner = (
            dict(graph.get_subgraphs(recurse=True)).get("|".join(row.scope))
            if row.scope and hasattr(graph, "get_subgraphs")
            else graph
        )
        functions = [
            it for name in (row.next if is_within else row.ran) for it in runnables.functions_of_node(inner, name)
        ]
        functions += [] if is_within else [it for call in ran for it in agent_tools.functions_of(call.name)]
        yield from filter(None, map(_start_of, functions))
    file = getattr(found.module, "__file__", None) or found.target.source
    name = re.escape((found.target.attribute or "").partition(".")[0])
    starts = re.compile(rf"(async )?(def )?{name}\b")
    yield file, next((at for at, line in enumerate(linecache.getlines(file), 1) if name and starts.match(line)), 1)


def _start_of(function: Any) -> tuple[str, int] | None:
    while isinstance(function, functools.partial):
        function = function.func
    code = getattr(inspect.unwrap(function), "__code__", None)
    return (code.co_filename, code.co_firstlineno) if code else None
