"""Finds the agent that a recording is of, and adds it if it is new."""

from __future__ import annotations

import functools
import itertools
import json
from dataclasses import asdict

from django.db import connection

from forkpoint.hosting.loading.target import Target, recorded_target
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.spool.batches import Origin
from forkpoint.text import printable
from runs import notify
from runs.models import Agent, Recording, Run
from runs.queries import prepared
from runs.spool.record_checks import need

MOST_REMOTE = 200  # agents that other machines may add
POSITION = 1000  # after those that are served
_NOWHERE = Origin(python="", folder="")


def name_for(saved: SavedRun, origin: Origin, is_remote: bool) -> str:
    """Another machine's program only names its agent. It says nothing about where that is here."""
    name, target = _chosen(saved.agent, origin, is_remote)
    if target:
        with connection.cursor() as cursor:
            cursor.execute("select pg_advisory_xact_lock(hashtextextended('recorded agents', 0))")
        name, target = _chosen(saved.agent, origin, is_remote)
    if target:
        new = {"target": asdict(target), "kind": saved.kind, "is_loading": False, "position": POSITION}
        Agent.objects.update_or_create(name=name, defaults={"target": new["target"]}, create_defaults=new)
        notify.agents_changed()
    return name


def place_of(origin: Origin) -> dict[str, str]:
    """What a recording's `about` says about where its agent is."""
    return {"place": printable(f"{origin.folder} {origin.file}:{origin.attribute}")}


def add_unplaced(name: str, kind: str) -> None:
    """For a recorded run from a file. A worker seeks such an agent in its own folder."""
    new = {"target": asdict(recorded_target(name, _NOWHERE)), "kind": kind, "is_loading": False, "position": POSITION}
    if Agent.objects.get_or_create(name=name, defaults=new)[1]:
        notify.agents_changed()


def _chosen(wanted: str, origin: Origin, is_remote: bool) -> tuple[str, Target | None]:
    """With the target to store, if that is new. Another program's agent of the same name gets a number."""
    known, served = {}, []
    for name, stored, workers in prepared.rows(
        "select name, target, offered_by from runs_agent order by position, name"
    ):
        known[name] = _target(stored)
        served += [known[name]] if workers and not known[name].is_recorded else []
    if is_remote:
        if wanted not in known:
            theirs = Run.objects.filter(agent__in=[it.name for it in known.values() if not it.root], is_deleted=False)
            has_room = theirs.values("agent").distinct().count() < MOST_REMOTE
            need(has_room, f"there are runs of {MOST_REMOTE} agents from other machines already")
        return wanted, None if wanted in known else recorded_target(wanted, _NOWHERE)
    for target in served:
        if _is_at(target, origin):
            return target.name, None
    for name in itertools.chain([wanted], (f"{wanted}-{count}" for count in itertools.count(2))):
        old, new = known.get(name), recorded_target(name, origin)
        if old is None or (old.is_recorded and old.root in ("", new.root) and old.source in ("", new.source)):
            return name, None if old == new else new
        if old.is_recorded and old.root == new.root and not new.source:
            return name, None
        if not old.is_recorded and (_is_at(old, origin) or _was_recorded(name, origin)):
            return name, None if old in served else new
    raise AssertionError


@functools.lru_cache(maxsize=1000)
def _target(stored: str) -> Target:
    return Target(**json.loads(stored))


def _is_at(target: Target, origin: Origin) -> bool:
    if not (origin.file and origin.attribute) or target.attribute != origin.attribute:
        return False
    if target.is_file:
        return target.source == origin.file
    module = "/" + target.source.replace(".", "/")
    files = (f"{folder}{module}{end}" for folder in (target.root, *target.paths) for end in (".py", "/__init__.py"))
    return origin.file in files


def _was_recorded(name: str, origin: Origin) -> bool:
    """Then its target is the one that someone gave for the forks of a recorded agent."""
    return Recording.objects.filter(run__agent=name, about__contains=place_of(origin)).exists()
