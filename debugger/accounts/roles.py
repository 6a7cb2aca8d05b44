from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Person:
    """Who is asking. Every view finds one at `request.person`, and every template at `person`."""

    name: str
    role: str

    @property
    def may_decide(self) -> bool:
        return self.role in ("approver", "developer")

    @property
    def may_develop(self) -> bool:
        """Whether they may make Forkpoint run code."""
        return self.role == "developer"


OWNER = Person("owner", "developer")
