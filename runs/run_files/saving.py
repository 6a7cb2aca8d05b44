"""Makes a file of stored runs."""

from __future__ import annotations

import dataclasses
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from django.db import connection

from forkpoint.errors import WrongMomentError
from forkpoint.hosting.loading.target import Target
from forkpoint.store.calls import CallKey, CallKind, Tokens
from forkpoint.store.checkpoints import CheckpointInfo
from forkpoint.store.files import FileChange as SavedFileChange
from forkpoint.store.postgres import store_items
from forkpoint.store.run_file import records, writing
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.portable_text import Machine
from forkpoint.store.run_file.records import AgentPlace, Drawing, Header, TestPlan
from forkpoint.store.run_file.value_writer import LateSecrets
from forkpoint.store.runs import LogEntry
from forkpoint.testing import project
from runs.exporting.secrets import Mask
from runs.models import Approval, Call, Checkpoint, FileChange, Log, Note, Run, StoreWrite
from runs.queries import agents, runs, values
from runs.snapshots import one_moment

T = TypeVar("T")

_CHECKPOINTS = """
select checkpoint_ns, parent_checkpoint_id, checkpoint::text, metadata::text from checkpoints where thread_id = %s
"""
_WRITES = """
select checkpoint_ns, checkpoint_id, task_id, task_path, idx, channel, convert_from(blob, 'utf8') from checkpoint_writes
where thread_id = %s order by checkpoint_ns, checkpoint_id, task_id, idx
"""


class _StoredRuns(RunFile):
    """Its blobs stay in the database until they are written."""

    def fetch(self, digests: Sequence[str]) -> dict[str, bytes]:
        return values.blobs_of(digests)


def family_of(run: Run) -> list[Run]:
    return [row.run for row in runs.family(run) if not row.run.is_deleted]


def as_bytes(run: Run, others: Iterable[Run] = (), test: TestPlan | None = None) -> bytes:
    """The run, the others and their ancestors, as of one moment."""
    with one_moment():
        members = _with_ancestors(run.family, [run.id, *(it.id for it in others)])
        target, root = target_of(run.agent), members[0]
        offset = time.localtime(root.created_at.timestamp()).tm_gmtoff // 60
        header = Header(version=records.VERSION, run=str(run.id), utc_offset=offset)
        file = _StoredRuns(header, project.place_of(target) if target else AgentPlace(name=run.agent), test)
        file.runs = {str(it.id): _contents(it) for it in members}
        _add_store(file, members)
        file.number_from_one()
        mask = Mask(run, values.reader())
        late = LateSecrets(mask.unsealed_parts, mask.summary_with_tags, mask.values())
        return writing.as_bytes(file, machine_of(target), late)


def target_of(agent: str) -> Target | None:
    found = agents.known(agent)
    return Target(**found.target) if found else None


def machine_of(target: Target | None) -> Machine:
    return Machine(target.root, target.python) if target else Machine()


def _with_ancestors(family: object, wanted: list[Any]) -> list[Run]:
    """Each parent comes before its forks."""
    parents = dict(Run.objects.filter(family=str(family)).values_list("id", "parent"))
    if wanted[0] not in parents:
        raise WrongMomentError("This run has just been deleted.")
    needed: dict[Any, int] = {}
    for key in (it for it in wanted if it in parents):
        line = [key]
        while parent := parents[line[-1]]:
            line.append(parent)
        needed |= {it: depth for depth, it in enumerate(reversed(line))}
    return sorted(Run.objects.filter(pk__in=needed), key=lambda it: (needed[it.id], it.created_at, it.id))


def _contents(run: Run) -> RunContents:
    key = str(run.id)
    saved = _record(
        records.SavedRun,
        run,
        id=key,
        family=str(run.family),
        parent=run.parent_id and str(run.parent_id),
        store_view=list(map(tuple, run.store_view or [])),
        graphs={scope: Drawing(**it) for scope, it in run.graphs.items()},
        imported=run.imported and {**run.imported, "source": _without_place(run.imported["source"])},
        recorded=run.recorded and _without_machine(run.recorded),
        turn_settings=_turn_settings(run),
    )
    contents = RunContents(saved)
    found: list[Any] = [
        *(
            _record(records.SavedRow, it, run=key, recorded_by=str(it.recorded_by), drawn=it.drawn or None)
            for it in Checkpoint.objects.filter(run=run)
        ),
        *map(_call, Call.objects.filter(run=run).order_by("id")),
        *(
            _record(records.SavedApproval, it, id=str(it.id))
            for it in Approval.objects.filter(run=run).order_by("created_at", "position", "id")
        ),
        *(_record(LogEntry, it) for it in Log.objects.filter(run=run).order_by("id")),
        *(_record(records.SavedNote, it) for it in Note.objects.filter(run=run).order_by("number")),
        *map(SavedFileChange.of, FileChange.objects.filter(run=run).order_by("id").values()),  # type: ignore[arg-type]
        *_langgraph_records(key),
    ]
    for record in found:
        contents.add(record)
    return contents


def _call(call: Call) -> records.SavedCall:
    cached = call.cache_read_tokens, call.cache_write_tokens, call.token_details or {}
    tokens = None if call.input_tokens is None else Tokens(call.input_tokens, call.output_tokens or 0, *cached)
    parsed = {"kind": CallKind(call.kind), "key": CallKey.parse(call.key), "tokens": tokens}
    return _record(records.SavedCall, call, **parsed, run=str(call.run_id), original=call.original or call.pk)


def _langgraph_records(run: str) -> list[Any]:
    found: list[Any] = []
    by_task: dict[tuple[str, str, str], list[Any]] = defaultdict(list)
    with connection.cursor() as cursor:
        cursor.execute(_CHECKPOINTS, [run])
        for namespace, parent, *texts in cursor.fetchall():
            checkpoint, metadata = map(json.loads, texts)
            found.append(
                records.SavedCheckpoint.of(namespace, parent, checkpoint, metadata, CheckpointInfo.of(metadata))
            )
        cursor.execute(_WRITES, [run])
        for namespace, checkpoint, task, path, index, channel, text in cursor.fetchall():
            if namespace == "__cache__":
                fields = dict(zip(("task", "head", "at", "cell", "ttl"), json.loads(text), strict=True))
                found.append(records.SavedCacheEvent(key=checkpoint, kind=channel, **fields))
            else:
                by_task[namespace, checkpoint, task].append((path, (index, channel, text)))
    for (namespace, checkpoint, task), writes in by_task.items():
        path, cells = max(it[0] for it in writes), [it[1] for it in writes]
        found.append(
            records.SavedWrites(namespace=namespace, checkpoint=checkpoint, task=task, path=path, values=cells)
        )
    return found


def _add_store(file: RunFile, members: list[Run]) -> None:
    """The log that the agent's runs share becomes the first run's own: what it had by then, and the writes since."""
    root, owners = members[0], {it.store_owner: str(it.id) for it in members}
    for run in members:
        contents = file.runs[str(run.id)]
        writes = StoreWrite.objects.filter(owner=run.store_owner).order_by("id")
        seen = _seen_by(root, contents) if run is root else list(writes.values_list("id", flat=True))
        found = writes.in_bulk(seen)
        # An item that was changed has a later id than its place in the order in which a search returns items.
        contents.store_writes = [
            replace(_store_write(found[key], found[key].run == run.id), id=new)
            for key, new in zip(seen, sorted(seen), strict=True)
        ]
    for contents in file.runs.values():
        view = contents.run.store_view
        contents.run.store_view = [_in_own_log(file, *it) if it[0] and it[0] not in owners else it for it in view]
        contents.run.store_view = [
            (owner and owners.get(owner, owner), last) for owner, last in contents.run.store_view
        ]


def _in_own_log(file: RunFile, copy: str | None, last: int) -> tuple[str, int]:
    """A loaded fork may see a copy of an ancestor's log, which has the same writes in the same order."""
    run = str(copy).partition(" ")[0]
    seen = file.runs[run].store_writes[: StoreWrite.objects.filter(owner=copy, id__lte=last).count()]
    return run, seen[-1].id if seen else 0


def _seen_by(root: Run, contents: RunContents) -> list[int]:
    marks = [row.store_mark or 0 for row in contents.rows.values()]
    own = list(StoreWrite.objects.filter(run=root.id).values_list("id", flat=True))
    first, last = min([*marks, *(it - 1 for it in own)], default=0), max([*marks, *own], default=0)
    with connection.cursor() as cursor:
        cursor.execute(store_items.LATEST, store_items.arguments([[root.store_owner, first]]))
        latest = [row[0] for row in cursor.fetchall()]
    since = StoreWrite.objects.filter(owner=root.store_owner, id__gt=first, id__lte=last)
    return [*latest, *since.order_by("id").values_list("id", flat=True)]


def _store_write(write: StoreWrite, is_own: bool) -> records.SavedStoreWrite:
    return _record(
        records.SavedStoreWrite, write, index=json.loads(write.index), is_own=is_own, task=write.task if is_own else ""
    )


def _turn_settings(run: Run) -> list[records.TurnSettings]:
    found: list[records.TurnSettings] = []
    for turn in run.recordings.order_by("position") if run.recipe else ():
        settings = _record(records.TurnSettings, turn)
        if not found or replace(found[-1], first=turn.first) != settings:
            found.append(settings)
    return found if len(found) > 1 else []


def _without_machine(recorded: dict[str, Any]) -> dict[str, Any]:
    """Its host is left out, and of each absolute path in its command line only the last name is kept."""
    program = re.sub(r"(?<![\w.])/[^'\s]*/|(?<=')/[^']*/", "", str(recorded.get("program", "")))
    return {name: it for name, it in recorded.items() if name not in ("host", "is_remote")} | {"program": program}


def _without_place(source: str) -> str:
    return "a database" if "://" in source else os.path.basename(source)


def _record(kind: type[T], row: Any, /, **given: Any) -> T:
    names = [it.name for it in dataclasses.fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: getattr(row, name) for name in names if name not in given}, **given)
