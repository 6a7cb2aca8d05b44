"""A quicker `dataclasses.replace`, for the records that every step makes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dataclasses import replace as replace  # whose field names and types mypy checks
else:

    def replace(record: Any, /, **changes: Any) -> Any:
        """Only for a dataclass that holds nothing but its fields, and has no `__post_init__`."""
        made = object.__new__(type(record))
        vars(made).update(vars(record), **changes)
        return made
