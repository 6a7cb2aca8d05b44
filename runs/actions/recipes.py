"""Chooses the recipe for a fork of a recorded run."""

from __future__ import annotations

from runs.actions import value_store
from runs.models import Run
from runs.queries import recipes


def for_fork(run: Run) -> str | None:
    """Call it in a transaction."""
    parts = recipes.with_newest_code(run.agent, run.recipe) if run.recipe else None
    return value_store.store(parts) if parts else run.recipe
