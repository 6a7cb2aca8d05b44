"""Installs the hooks that only observe, in the user's own program."""

from __future__ import annotations

import functools
from collections.abc import Callable

from forkpoint.guest.options import Options, file_bytes
from forkpoint.integrations import versions


def install(library: str, options: Callable[[], Options | None]) -> None:
    for needed in ("langgraph", library):
        versions.check_installed(needed)  # not the self-check, which would fork the program
    from forkpoint.guest import recordings

    begin = functools.partial(recordings.begin, options)
    _install_for_calls()
    if library == "langgraph":
        from forkpoint.integrations.langgraph import observing

        observing.install(begin)
    else:
        from forkpoint.integrations.smolagents import observing as observing_agents

        observing_agents.install(begin)


@functools.cache
def _install_for_calls() -> None:
    from forkpoint.guest import activation, spooler
    from forkpoint.integrations import commands, file_reads, http, langchain, library_traffic, outside, shields, stdlib
    from forkpoint.integrations.files import observing as observing_files
    from forkpoint.integrations.patches import Patches

    Patches.apply = staticmethod(shields.shielded)
    library_traffic.leave_alone("langgraph.checkpoint")  # a fork never uses the program's checkpointer
    stdlib.install_for_threads()
    for integration in (langchain, http, commands, outside):
        integration.install()
    if file_bytes():
        observing_files.install(activation.FOLDER, spooler.SPOOL)
        file_reads.listen()
