"""The part of the start form that says what to hold for approval."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from forkpoint.errors import InvalidError
from forkpoint.values.blobs import digest
from runs import policy
from runs.models import Agent


@dataclass(frozen=True)
class Checkbox:
    field: str
    name: str
    is_ticked: bool
    is_required: bool

    @property
    def id(self) -> str:
        return f"{self.field}-{digest(ascii(self.name).encode())}"


def context(agent: Agent, last: dict[str, Any]) -> dict[str, Any]:
    required, known = policy.required(), agent.description.get("holdable", {})
    groups = {
        part: [
            Checkbox(f"hold-{part}", name, name in last.get(part, ()), name in required)
            for name in dict.fromkeys([*known.get(part, ()), *last.get(part, ())])
        ]
        for part in ("tools", "nodes")
    }
    groups["smolagents"] = [Checkbox("hold", name, bool(last.get(name)), name in required) for name in ("code", "plan")]
    return {
        "groups": {title: boxes for title, boxes in groups.items() if boxes},
        "minutes": f"{last['expires'] / 60:g}" if "expires" in last else "",
        "is_open": bool(last or required),
    }


def read(posted: QueryDict) -> dict[str, Any]:
    typed = [name.strip() for name in posted.get("hold-others", "").split(",") if name.strip()]
    approve = {
        "tools": [*posted.getlist("hold-tools"), *typed],
        "nodes": posted.getlist("hold-nodes"),
        **dict.fromkeys(posted.getlist("hold"), True),
        "expires": _seconds(posted.get("hold-minutes", "").strip()),
    }
    return {key: value for key, value in approve.items() if value}


def _seconds(minutes: str) -> float | None:
    try:
        if not minutes or 0 < float(minutes) < math.inf:
            return float(minutes) * 60 if minutes else None
    except ValueError:
        pass
    raise InvalidError(f"{minutes!r} is not a number of minutes above 0.")
