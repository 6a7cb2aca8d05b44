"""The query for the items of a LangGraph Store. The pages and the agent's process share it."""

from __future__ import annotations

from typing import Any

from forkpoint.store.store_views import View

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


def arguments(view: View, after: int = 0) -> list[Any]:
    return [[owner for owner, _ in view], [last for _, last in view], after]
