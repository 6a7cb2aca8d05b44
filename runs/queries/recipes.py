"""How the agent of a recorded run is to be built again."""

from __future__ import annotations

from contextlib import suppress

from forkpoint.errors import LoadError
from forkpoint.rebuilding import recipes
from forkpoint.rebuilding.recipes import Recipe
from forkpoint.values.stored_value import Value
from runs.models import Recording
from runs.queries import values

MOST_SOUGHT = 20


def text_of(cell: str | None) -> str:
    """The part that a process needs in order to load the agent's code."""
    return recipes.text_in(values.read(cell)) if cell else ""


def with_newest_code(agent: str, cell: str) -> dict[str, Value] | None:
    """A notebook's code is in no file, so today's is that of its latest recording. None if this recipe stands."""
    if not (notebook := _notebook_of(cell)):
        return None
    later = Recording.objects.filter(run__agent=agent, run__is_trusted=True, is_remote=False, recipe__isnull=False)
    cells = later.order_by("-heard_at").values_list("recipe", flat=True)[:MOST_SOUGHT]
    newest = next((it for it in cells if _notebook_of(it) == notebook), None)
    if newest is None or newest == cell:
        return None
    own = {name: it for name, it in values.read(cell).entries() if name == recipes.SETTINGS}
    return {name: it for name, it in values.read(newest).entries() if name != recipes.SETTINGS} | own


def _notebook_of(cell: str | None) -> str:
    with suppress(LoadError):
        return Recipe.parse(text_of(cell)).notebook
    return ""
