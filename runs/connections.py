"""How many database connections Forkpoint needs, and how many the database has left."""

from __future__ import annotations

import time
from dataclasses import dataclass
from typing import Any

# The least that each kind of process works with. Its pools take more while there are more to take.
WEB, WORKER, COMMAND = 7, 7, 3
SMALLEST_POOL = 4

_LIMITS = """
with session as (select datid, usesysid from pg_stat_activity where datid is not null and usesysid is not null)
select setting, most, most - used from pg_roles as role, pg_database as base, lateral (values
    ('max_connections', current_setting('max_connections')::int - case when rolsuper then 0 else
        current_setting('superuser_reserved_connections')::int
        + coalesce(current_setting('reserved_connections', true)::int, 0) end, (select count(*) from session)),
    ('the role''s CONNECTION LIMIT', case when not rolsuper then rolconnlimit end,
        (select count(*) from session where usesysid = role.oid)),
    ('the database''s CONNECTION LIMIT', case when not rolsuper then datconnlimit end,
        (select count(*) from session where datid = base.oid))
) as limits(setting, most, used)
where rolname = session_user and datname = current_database() and most >= 0 order by 3 limit 1
"""


@dataclass(frozen=True)
class ConnectionLimit:
    """The limit that is closest to being reached."""

    setting: str
    limit: int
    free: int


def room(session: Any) -> ConnectionLimit:
    """Takes a connection of psycopg's or of Django's."""
    with session.cursor() as cursor:
        cursor.execute(_LIMITS)
        return ConnectionLimit(*cursor.fetchone())


def pool_size(spare: int, usual: int) -> int:
    """A pool keeps its idle connections for a while, so it must leave most of the spare ones to runs."""
    return min(usual, SMALLEST_POOL + spare // 4)


def until_turn(interval: float, place: int, places: int) -> float:
    """Seconds to wait. Periodic tasks start at evenly spread moments, so one connection serves them all."""
    return interval - (time.monotonic() - interval * place / places) % interval


def for_worker(agents: int) -> int:
    """Each agent has a spare process that is connected already, and a run needs one more."""
    return WORKER + agents + 1
