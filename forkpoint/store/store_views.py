"""Which writes make up a LangGraph Store. The pages and the agent's process read it the same way.

New runs of an agent write to one shared log, and each fork to its own. A view is a list of
[owner, last id] for the logs that it sees, and [None, id] for single writes besides.
"""

from __future__ import annotations

from typing import Any

View = list[list[Any]]

# In the order that the items were made, since a search returns them in it.
LATEST = """
with writes as (
  select write.id, place, value, index, created_at,
    coalesce(max(write.id) filter (where value is null) over (partition by place), 0) as deleted
  from runs_storewrite as write
  join unnest(%s::text[], %s::bigint[]) as seen(owner, last)
    on write.owner = seen.owner and write.id <= seen.last or seen.owner is null and write.id = seen.last
  where write.id > %s
), latest as (
  select distinct on (place) *, min(id) filter (where id > deleted) over (partition by place) as made
  from writes order by place, id desc
)
select id, place, value, index, created_at from latest order by made
"""
EVERYTHING = (1 << 63) - 1


def owner_of(agent: str, run: object, is_fork: bool) -> str:
    return str(run) if is_fork else f"agent {agent}"


def arguments(view: View, after: int = 0) -> list[Any]:
    return [[owner for owner, _ in view], [last for _, last in view], after]
