"""The logs that say what a step did to the world outside its recorded calls."""

from __future__ import annotations

READ = "read"
WRITE = "write"  # by a node's own code, so a fork asks before that node runs
WRITE_IN_CALL = "write_in_call"
WRITES = (WRITE, WRITE_IN_CALL)
KINDS = (READ, *WRITES)
# The text of a note. The writes before it were not cut short.
INTERRUPTED = "The graph was interrupted after a write outside. As in LangGraph, a node that starts again writes again."


def kind_of(may_write: bool, is_in_call: bool) -> str:
    return READ if not may_write else WRITE_IN_CALL if is_in_call else WRITE


def text_of(target: str, detail: str) -> str:
    return f"{target}\n{detail}"


def target_in(text: str) -> str:
    return text.partition("\n")[0]


def permission_for(target: str) -> str:
    """Its name among those that an agent's forks may always run."""
    return f"write to {target}"
