from __future__ import annotations

from dataclasses import dataclass

ROLES = ("viewer", "approver", "developer", "recorder")
RESERVED = ("owner", "forkpoint")  # the audit trail's names for the token's holder and for Forkpoint itself


@dataclass(frozen=True)
class Person:
    """Who is asking. Every view finds one at `request.person`, and every template at `person`."""

    name: str
    role: str

    @property
    def may_read(self) -> bool:
        return self.role in ("viewer", "approver", "developer")

    @property
    def may_record(self) -> bool:
        """Whether their programs may send what they have recorded."""
        return self.role in ("recorder", "developer")

    @property
    def may_decide(self) -> bool:
        return self.role in ("approver", "developer")

    @property
    def may_develop(self) -> bool:
        """Whether they may make Forkpoint run code."""
        return self.role == "developer"

    @property
    def is_owner(self) -> bool:
        return self == OWNER


OWNER = Person("owner", "developer")
