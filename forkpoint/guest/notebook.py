"""Shows the link to a run under the notebook cell that made it."""

from __future__ import annotations

import html
import os
import sys
from contextlib import suppress
from typing import Any

from forkpoint.guest import spooler
from forkpoint.store.spool import folders

_USUAL_ADDRESS = "http://127.0.0.1:8642"
MOST_IN_A_CELL = 10

_shown = {"cell": 0, "links": 0}


def show_link(recording: str) -> None:
    shell: Any = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)()
    if not hasattr(shell, "kernel"):
        return
    if _shown["cell"] != shell.execution_count:
        _shown.update(cell=shell.execution_count, links=0)
    _shown["links"] += 1
    if _shown["links"] > MOST_IN_A_CELL:
        return
    address = os.environ.get("FORKPOINT_SERVER", "").strip().rstrip("/")
    with suppress(OSError):
        address = address or (spooler.SPOOL / folders.ADDRESS).read_text().strip()
    link, hint = (
        f"{address or _USUAL_ADDRESS}/recordings/{recording}/",
        "" if address else " (first run: forkpoint serve)",
    )
    page = f'<a href="{html.escape(link)}" target="_blank" rel="noopener">Open this run in Forkpoint</a>{hint}'
    shell.display_pub.publish({"text/plain": f"Forkpoint: {link}{hint}", "text/html": page})
