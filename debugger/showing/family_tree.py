"""A run's family, as its page draws it."""

from typing import Any

from runs.models import Run
from runs.queries import runs


def branches(run: Run) -> list[Any]:
    family = runs.family(run)
    return family if len(family) > 1 or runs.has_linked_experiments(run) else []
