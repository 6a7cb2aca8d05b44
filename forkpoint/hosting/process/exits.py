"""Says how an agent's process ended."""

from __future__ import annotations

import signal
from typing import Any


def describe_exit(event: dict[str, Any]) -> str:
    code = event.get("code")
    if code is None:
        return "The agent's process ended unexpectedly."
    if code < 0:
        hint = " The system does that when memory runs out." if -code == signal.SIGKILL else ""
        return f"The agent's process was ended by {signal.Signals(-code).name}.{hint}"
    return f"The agent's process exited with code {code}."
