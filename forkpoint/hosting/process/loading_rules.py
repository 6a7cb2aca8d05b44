"""Reads from PostgreSQL what an agent may do while it loads for anything but an original run."""

from __future__ import annotations

import contextlib
from typing import Any

from forkpoint.errors import RestoreError
from forkpoint.hosting import orders
from forkpoint.recording import kept_answers
from forkpoint.replay.loading_guard import LoadingRules
from forkpoint.store.call_rules import ANY_CALL
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.reader import PostgresReader


def read(address: str, agent: str, guard: orders.Guard) -> LoadingRules:
    """The answers of the nearest ancestor win. Those of the agent's latest run serve where there is no other."""
    database = Database(address)
    with database.connection:
        reader = PostgresReader(database)
        line = [reader.run(it.run) for it in reader.lineage(guard.run)] if guard.run else []
        stored: list[Any] = []
        for cell in filter(None, [reader.latest_kept_answers(agent), *(it.kept_answers for it in reversed(line))]):
            with contextlib.suppress(RestoreError):  # as if it had not been recorded
                stored.append(database.codec.decode(cell))
        answers, allowed = kept_answers.by_key(stored), reader.allowed_names(agent)
    if not guard.is_its_own:
        return LoadingRules(answers, [ANY_CALL] if guard.allows_network else allowed)
    replay = line[0].replay
    live = [name for name, mode in {ANY_CALL: replay.tools, **replay.by_tool}.items() if mode == "live"]
    allows_all = replay.allow_network or replay.tools == "reuse"
    return LoadingRules(answers, [ANY_CALL] if allows_all else allowed, live)
