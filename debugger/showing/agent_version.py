"""A mark that changes whenever the fork panel's check could give another answer for the same edit."""

from __future__ import annotations

import json

from debugger.accounts.keys import digest
from runs.queries import agents


def of(name: str) -> str:
    agent = agents.known(name)
    if agent is None:
        return ""
    allowed = list(agent.allowed_tools.values_list("tool", flat=True))
    return digest(json.dumps([agent.code, agent.error, agent.is_loading, agent.offered_by, allowed]))[:16]
