"""The names that LangGraph gives to what it stores. A contract test compares them with its own.

A task's namespace is `NODE:ID` for each task around it and then for itself, with `|` between them.
"""

from __future__ import annotations

import re

SENDS = "__pregel_tasks"
RESUME = "__resume__"
RESUME_INDEX = -4
RETURN = "__return__"
INTERRUPT = "__interrupt__"
ERROR = "__error__"
HANDLED = "__error_source_node__"  # written beside an error that goes to the node's handler
CONTROL_WRITES = (ERROR, HANDLED, INTERRUPT, RESUME)
NO_TASK = "00000000-0000-0000-0000-000000000000"
TRIGGER = "branch:to:"
JOIN = "join:"
PLUMBING = ("branch:", JOIN, "start:", "__pregel")
BY_EDGE = "~__pregel_pull, "  # the path of a node's task is this and the node's name, unless a Send started it
HANDLER_NAME = "__(default_)?error_handler__"  # a pattern for the start of its node's name
HANDLER = "node_error_handler"  # an error handler's path is that of the failed task, this, and False


def node_of(task: str) -> str:
    return task.rpartition("|")[2].partition(":")[0]


def is_handler(node: str) -> bool:
    return re.match(HANDLER_NAME, node) is not None


def is_handler_of(path: str, failed: str) -> bool:
    """Both are paths of tasks, as they are stored."""
    return path.startswith(f"{failed}, {HANDLER}, ")


def is_final(written: set[str]) -> bool:
    """Whether a task that wrote to these channels will not run again."""
    return not (written & {INTERRUPT, ERROR} and HANDLED not in written) and not written <= {RESUME}
