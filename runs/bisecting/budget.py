"""The most forks and dollars that a search may use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from forkpoint.errors import InvalidError

MOST_FORKS, MOST_DOLLARS = 300, 10_000
_FORM = 'The budget is an object, as in {"forks": 60, "dollars": 2.5}.'


@dataclass(frozen=True)
class Budget:
    forks: int = 100
    dollars: float = 5

    @classmethod
    def checked(cls, given: Any) -> Budget:
        given = {} if given is None else given
        if not isinstance(given, dict) or not given.keys() <= {"forks", "dollars"}:
            raise InvalidError(_FORM)
        budget = cls(**given)
        if type(budget.forks) is not int or not 1 <= budget.forks <= MOST_FORKS:
            raise InvalidError(f"The budget's forks are a whole number from 1 to {MOST_FORKS}.")
        if type(budget.dollars) not in (int, float) or not 0 < budget.dollars <= MOST_DOLLARS:
            raise InvalidError(f"The budget's dollars are a number above 0, up to {MOST_DOLLARS:,}.")
        return budget
