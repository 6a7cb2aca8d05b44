"""Stores the runs of a file. Nothing in it is run or unpickled, and no worker ever takes one of them."""

from __future__ import annotations

import json
import uuid
from collections import Counter
from dataclasses import dataclass

from django.db import DataError, IntegrityError, connection, transaction
from django.utils import timezone

from forkpoint.errors import InvalidError, WrongMomentError
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.reading import RunFileText
from runs import notify
from runs.actions import value_store
from runs.models import Approval, Call, Checkpoint, FileChange, Log, Note, Recording, Run, Status, StoreWrite
from runs.run_files import rows, saving
from runs.spool import agent_rows, endings

CUT_OFF = "It was still {} when its file was written."


@dataclass(frozen=True)
class Loaded:
    run: Run
    added: int  # runs
    opens_at: int | None


def load(text: RunFileText, is_trusted: bool) -> Loaded:
    file = text.contents(saving.machine_of(saving.target_of(text.agent.name)))
    try:
        with transaction.atomic():
            added = _store(file)
            if is_trusted:
                _trust(list(file.runs))
            notify.run_changed(run := Run.objects.get(pk=file.header.run))
    except (DataError, IntegrityError, OverflowError, ValueError) as error:  # such as a NUL in a name, or a huge number
        raise InvalidError(f"{text.name} has a record that cannot be stored: {str(error).splitlines()[0]}") from error
    return Loaded(run, added, file.header.opens_at)


@transaction.atomic
def trust(run: Run) -> Run:
    """With its ancestors, whose values a fork restores too."""
    line = [run]
    while line[-1].parent:
        line.append(line[-1].parent)
    _trust([str(it.id) for it in line])
    run.is_trusted = True
    notify.run_changed(run)
    return run


def _trust(keys: list[str]) -> None:
    """Another machine adds nothing to a run after that, since the run's forks would restore it."""
    for run in Run.objects.select_for_update(no_key=True).filter(pk__in=keys, is_trusted=False).order_by("created_at"):
        if endings.open_ones(is_remote=True).filter(run=run).exists():
            raise WrongMomentError("Another machine is still recording this run. Trust it once it has ended.")
        endings.stop_loading(run)
        Run.objects.filter(pk=run.pk).update(is_trusted=True)


def _store(file: RunFile) -> int:
    with connection.cursor() as cursor:
        cursor.execute("select pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"load {file.main.run.family}"])
    here = {str(it.id): it for it in Run.objects.select_for_update(no_key=True).filter(pk__in=list(file.runs))}
    new = [it for key, it in file.runs.items() if key not in here]
    for key, run in here.items():
        _check_same(file.runs[key], run)
    shown = [key for key, it in file.runs.items() if not it.run.is_deleted or key == file.header.run]
    if new:
        value_store.store_blobs(file.blobs)
        _renumber(file, here)
        owners = _add_store_writes(file, here)
        for contents in new:
            _add_run(contents, owners)
        if file.agent.is_recorded:
            agent_rows.add_unplaced(file.agent.name, file.main.run.kind)
    back = Run.objects.filter(pk__in=shown, is_deleted=True).update(is_deleted=False)
    return len(new) + back


def _check_same(contents: RunContents, run: Run) -> None:
    """A stored run stands for the file's if it has at least as much."""
    stored = dict(Checkpoint.objects.filter(run=run).values_list("number", "checkpoint_id"))
    is_same = (run.agent, str(run.family)) == (contents.run.agent, contents.run.family) and run.status != Status.DRAFT
    is_same &= all(stored.get(number) == row.checkpoint_id for number, row in contents.rows.items())
    if not is_same or Call.objects.filter(run=run).count() < len(contents.calls):
        raise WrongMomentError(
            f"The run {run.id} is here already, and lacks steps that this file has. Delete it and its forks, then load"
            " the file again."
        )


def _renumber(file: RunFile, here: dict[str, Run]) -> None:
    calls: dict[int, int] = {}
    for key in here:
        stored = Call.objects.filter(run=here[key]).order_by("id").values_list("id", flat=True)
        calls |= dict(zip(sorted(file.runs[key].calls), stored, strict=False))
    others, writes = [it.id for it in file.calls() if it.id not in calls], [it.id for it in file.store_writes()]
    file.renumber(calls | rows.new_ids("runs_call", others), rows.new_ids("runs_storewrite", writes))


def _add_store_writes(file: RunFile, here: dict[str, Run]) -> dict[str, str]:
    """None goes to the Store that the agent's own runs share. A run that is here already gets a copy for its forks."""
    owners = {key: f"{key} {uuid.uuid4().hex}" if key in here else key for key in file.runs}
    for key, contents in file.runs.items():
        StoreWrite.objects.bulk_create(
            rows.of(
                StoreWrite,
                it,
                owner=owners[key],
                run=key if it.is_own and key not in here else StoreWrite.copied_from(key),
                index=json.dumps(it.index),
            )
            for it in contents.store_writes
        )
    return owners


def _add_run(contents: RunContents, owners: dict[str, str]) -> None:
    saved, tokens = contents.run, [it.tokens for it in contents.calls.values() if it.tokens]
    is_at_rest = saved.status not in (Status.QUEUED, Status.RUNNING)
    run = rows.of(
        Run,
        saved,
        parent_id=saved.parent,
        status=saved.status if is_at_rest else Status.CANCELLED,
        note="" if is_at_rest else CUT_OFF.format(saved.status),
        store_view=[[owner and owners[owner], last] for owner, last in saved.store_view],
        graphs={scope: vars(it) for scope, it in saved.graphs.items()},
        replay=saved.replay and {**saved.replay, "is_test": False},
        input_tokens=sum(it.input_tokens for it in tokens),
        output_tokens=sum(it.output_tokens for it in tokens),
        loaded_at=timezone.now(),
        is_trusted=False,
    )
    run.save(force_insert=True)
    over = {"state": Recording.State.OVER, "is_remote": True, "about": saved.recorded}
    Recording.objects.bulk_create(
        Recording(id=uuid.uuid4(), run=run, position=at, **over, **vars(it))
        for at, it in enumerate(saved.turn_settings if saved.parent is None else ())
    )
    Checkpoint.objects.bulk_create(rows.of(Checkpoint, it, run=run) for it in contents.rows.values())
    Call.objects.bulk_create(rows.of_call(it, run) for it in contents.calls.values())
    kept = ("decided", "pending") if run.status == Status.WAITING else ("decided",)
    Approval.objects.bulk_create(
        rows.of(Approval, it, run=run, status=it.status if it.status in kept else "withdrawn")
        for it in contents.approvals.values()
    )
    Log.objects.bulk_create(rows.of(Log, it, run=run) for it in contents.logs)
    Note.objects.bulk_create(rows.of(Note, it, run=run) for it in contents.notes.values())
    FileChange.objects.bulk_create(rows.of_file(it, run) for it in contents.file_changes)
    _add_langgraph_rows(contents)


def _add_langgraph_rows(contents: RunContents) -> None:
    run, counts, cached = contents.run.id, Counter[str](), []
    for event in contents.cache_events:
        data = json.dumps([event.task, event.head, event.at, event.cell, event.ttl]).encode()
        cached.append((run, "__cache__", event.key, "", "", counts[event.key], event.kind, "json", data))
        counts[event.key] += 1
    rows.add_checkpoints(rows.of_checkpoints(run, contents.checkpoints.values()))
    rows.add_writes(rows.of_writes(run, (it for tasks in contents.writes.values() for it in tasks.values())) + cached)
