"""Records and steers LangGraph graphs, through hooks in their loop."""

from __future__ import annotations

import functools

from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    """Call it before the user's code is imported, so that `interrupt` is the hooked one there."""
    # A recorded program imports this package too, and needs none of these.
    from forkpoint.integrations import file_reads
    from forkpoint.integrations.langgraph import batched_stores, node_cache, token_streaming, watcher
    from forkpoint.integrations.langgraph.internals import hooks, task_ends

    loop = functools.partial(hooks.patch, watcher=watcher.GraphWatcher())
    PATCHES.install(loop, task_ends.patch, token_streaming.patch, node_cache.patch, batched_stores.patch)
    file_reads.listen()


def uninstall() -> None:
    PATCHES.undo()
