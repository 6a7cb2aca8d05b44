"""What the fork panel points out about an edit, with the further edits that would put it right."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Offer:
    text: str
    edits: list[dict[str, Any]] = field(default_factory=list)  # a JSON Patch on the edited state
    sent_to: str = ""  # the node, if it is about a `Send`. No edit reaches that: it must be made again
