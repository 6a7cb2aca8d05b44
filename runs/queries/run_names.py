"""Finds a run by what a person would type: the start of its id, its name, or `last`."""

import re

from django.db.models import Q

from forkpoint.errors import InvalidError, NotFoundError
from forkpoint.text import printable
from runs.models import Run
from runs.queries import runs

LAST = "last"
MOST_NAMED = 5


def find(name: str) -> Run:
    if runs.as_id(name := name.strip()).int:
        return runs.get(name)
    if name == LAST:
        found = list(runs.matching().values_list("id", flat=True)[:1])
    else:
        named = Q(name=printable(name)) | _with_id_from(name.lower().replace("-", ""))
        found = list(runs.visible().filter(named).values_list("id", flat=True)[: MOST_NAMED + 1]) if name else []
    if len(found) > 1:
        some = ", ".join(str(it)[:13] for it in found[:MOST_NAMED])
        raise InvalidError(f"{name!r} fits several runs. Give the id of one. The newest are {some}.")
    if not found:
        raise NotFoundError(
            "There is no run yet." if name == LAST else f"No run has the name {name!r}, or an id that starts so."
        )
    return runs.get(found[0])


def _with_id_from(start: str) -> Q:
    is_hex = re.fullmatch("[0-9a-f]{1,32}", start)
    return Q(pk__range=(start.ljust(32, "0"), start.ljust(32, "f"))) if is_hex else Q(pk__in=[])
