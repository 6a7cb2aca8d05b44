"""Writes one run to PostgreSQL. `protocols.Writer` says what each method does."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any

import psycopg

from forkpoint.store.cache_events import CacheEvent, CacheKey
from forkpoint.store.calls import CallEnd, CallOutcome, CallStart
from forkpoint.store.checkpoints import StoredCheckpoint, TaskWrite
from forkpoint.store.files import FileChange, FileSource
from forkpoint.store.postgres import files, notify_channels, outages, rows
from forkpoint.store.postgres.connection import Database, change, insertion
from forkpoint.store.postgres.run_lock import RunLock
from forkpoint.store.postgres.saver import put_checkpoint
from forkpoint.store.protocols import FailurePolicy, PagesToWake
from forkpoint.store.runs import LogEntry, OutputBatch, RunControls, RunEnding, RunFacts, RunRecord, TimelineRow
from forkpoint.store.store_views import StoreWrite
from forkpoint.values import json_cells
from forkpoint.values.blobs import complete
from forkpoint.values.codec import ValueCodec
from forkpoint.values.long_texts import SharingCells
from forkpoint.values.stored_value import Value

# One statement, so that it can be sent with no transaction around it. A step that never gives up the GIL then cannot
# leave the writing thread stuck with the run's row locked.
_OUTPUT = """
with run as (select id from runs_run where id = %s and holder = %s for no key update),
printed as (
    insert into runs_log (run_id, step, node, kind, text)
    select run.id, step, node, 'output', text
    from run, unnest(%s::text[], %s::text[], %s::text[]) with ordinality as it(step, node, text, position)
    order by position),
streamed as (
    update runs_call set partial = it.text from run, unnest(%s::bigint[], %s::text[]) as it(id, text)
    where runs_call.id = it.id)
select id{also} from run
"""
_OUTPUT_IN_A_COMMIT = _OUTPUT.format(also="")
_OUTPUT_ALONE = _OUTPUT.format(also=", set_config('synchronous_commit', 'off', true), pg_notify(%s, %s)")
_STORE_MARK = "coalesce((select max(id) from runs_storewrite where owner = %s), %s)"
_ADVANCE = """update runs_run
set head = %s, seconds = seconds + %s, stop_due = coalesce(%s, case when %s then stop_due end) where id = %s"""
_COUNT_TOKENS = "update runs_run set input_tokens = input_tokens + %s, output_tokens = output_tokens + %s where id = %s"
# Each event is a write in a namespace of its own, so it is deleted with the run's thread.
_CACHE_EVENT = """
insert into checkpoint_writes (thread_id, checkpoint_ns, checkpoint_id, task_id, idx, channel, type, blob)
select %s, '__cache__', %s, '', count(*), %s, 'json', %s from checkpoint_writes
where thread_id = %s and checkpoint_ns = '__cache__' and checkpoint_id = %s
"""
_TYPED_CELLS, _TYPED_JSON, _TYPED_TEXT = (
    ("input", "turns", "pending"),
    ("config", "context", "overrides"),
    ("name", "title"),
)


class PostgresWriter:
    def __init__(self, database: Database, run: RunRecord, holder: str, policy: FailurePolicy) -> None:
        self.run, self.codec, self.policy, self.lock = run, database.codec, policy, database.lock
        self._database, self._holder, self._run_lock = database, holder, RunLock(database, run, holder, policy)
        self._files: FileSource | None = None
        self._unsent_files: list[FileChange] = []  # the database was away

    def commit(self, wakes: PagesToWake = PagesToWake.RUN, durable: bool = True) -> AbstractContextManager[RunControls]:
        return self._run_lock.commit(wakes, durable)

    def confirm(self, asked_at: float) -> None:
        self._run_lock.confirm(asked_at)

    def add_checkpoint(self, checkpoint: StoredCheckpoint, parent: str | None, takes_input: bool) -> None:
        put_checkpoint(self._database, checkpoint, parent)
        if takes_input:
            self._set(pending=None)

    def add_row(self, row: TimelineRow, store_owner: str | None, drawn: list[int] | None, stop: str | None) -> None:
        self._add_files(is_checkpoint=True)
        columns = {**rows.of_timeline_row(row), "drawn": drawn}
        del columns["store_mark"]
        marking = insertion("runs_checkpoint", (*columns, "store_mark")).removesuffix("%s)") + f"{_STORE_MARK})"
        self._database.later(marking, *columns.values(), store_owner, row.store_mark)
        is_nested = bool(row.enclosing)  # then its time counts in the step around it, and a stop may be due beside it
        self._database.later(_ADVANCE, row.number, 0 if is_nested else row.seconds or 0, stop, is_nested, self.run.id)

    def add_writes_later(self, namespace: str, checkpoint: str, writes: list[TaskWrite]) -> None:
        self._database.later(*rows.writes_statement(self.run.id, namespace, checkpoint, writes))

    def begin_call(self, start: CallStart, head: int, outcome: CallOutcome) -> int:
        self._add_files(is_checkpoint=False)
        columns = {**vars(start), **vars(outcome), "kind": start.kind.value, "key": str(start.key)}
        return int(self._database.insert("runs_call", run_id=self.run.id, head=head, **columns))

    def end_call(
        self, call: int, end: Callable[[ValueCodec], CallEnd], raised: Exception | None, durable: bool
    ) -> None:
        def write(database: Database) -> None:
            ended, tokens = end(database.codec), {}
            if database is not self._database:  # losing the database may be what ended it. It then counts as cut short
                is_open = database.rows("select 1 from runs_call where id = %s and status = 'running'", call)
                if ended.outcome.status == "stopped" or outages.is_outage(raised) or not is_open:
                    return
            changes.extend(self._taken_files())
            files.add_changes(database, self.run.id, changes)
            if used := ended.tokens:
                tokens = {**vars(used), "token_details": json.dumps(used.token_details) if used.token_details else None}
                database.rows(_COUNT_TOKENS, used.input_tokens, used.output_tokens, self.run.id)
            columns = {"seconds": ended.seconds, "partial": ended.partial, **vars(ended.outcome), **tokens}
            database.later(change("runs_call", tuple(columns)), *columns.values(), call)

        changes: list[FileChange] = []
        if self._files:
            self._files.settle(call)
        self._run_lock.insist(write, durable)

    def take_files_from(self, source: FileSource) -> None:
        self._files = source

    def commit_files(self) -> None:
        def write(database: Database) -> None:
            changes.extend(self._taken_files())
            files.add_changes(database, self.run.id, changes)

        changes: list[FileChange] = []
        if self.lock._is_owned():  # type: ignore[attr-defined]  # a finaliser has come in the middle of a statement
            return
        if not self._run_lock.attempt(write, durable=False):
            self._unsent_files += changes

    def stop_calls(self) -> None:
        query = "update runs_call set status = 'stopped', seconds = 0 where run_id = %s and status = 'running'"
        self._database.rows(query, self.run.id)

    def add_log(self, entry: LogEntry) -> None:
        self._database.insert("runs_log", run_id=self.run.id, **vars(entry))

    def add_output(self, batch: OutputBatch) -> None:
        if batch.printed or batch.streamed:
            self._database.rows(_OUTPUT_IN_A_COMMIT, *self._output(batch))

    def add_output_alone(self, take: Callable[[], OutputBatch]) -> None:
        batch, page = OutputBatch([], {}), notify_channels.run_group(self.run.id)
        with self.lock, suppress(psycopg.Error):
            if self._database.rows(_OUTPUT_ALONE, *self._output(batch := take()), notify_channels.PAGES, page):
                return
        with self.commit(durable=False):  # it knows what to do about a lost run or database
            self.add_output(batch)

    def add_store_writes(self, owner: str, writes: list[StoreWrite]) -> list[int]:
        # One writer at a time, so ids commit in order and a mark never gains a write later.
        self._database.rows("select pg_advisory_xact_lock(hashtextextended(%s, 0))", owner)
        insert = functools.partial(self._database.insert, "runs_storewrite", owner=owner, run=self.run.id)
        return [insert(task=it.task, place=it.place, value=it.value, index=json.dumps(it.index)) for it in writes]

    def add_cache_event(self, key: CacheKey, event: CacheEvent) -> None:
        place, rest = (self.run.id, str(key)), [event.task, event.head, event.at, event.cell, event.ttl]
        self._database.rows(_CACHE_EVENT, *place, event.kind, json.dumps(rest).encode(), *place)

    def add_facts(self, facts: RunFacts) -> None:
        given = {name: value for name, value in vars(facts).items() if value is not None}
        self._set(**{name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()})

    def add_warning(self, text: str) -> None:
        query = "update runs_run set warnings = warnings || %s::text where id = %s and %s <> all(warnings)"
        self._database.rows(query, text, self.run.id, text)

    def add_seconds(self, seconds: float) -> None:
        self._database.rows("update runs_run set seconds = seconds + %s where id = %s", seconds, self.run.id)

    def reseal(self, seal: Callable[[Any], Any], mask: Callable[[str], str]) -> None:
        def sealed(text: str) -> str:
            return text and json.dumps(seal(json.loads(text)))

        database, key = self._database, self.run.id
        run = database.rows(
            f"select {', '.join(_TYPED_CELLS + _TYPED_JSON + _TYPED_TEXT)} from runs_run where id = %s", key
        )[0]
        new = {name: sealed(run[name]) for name in _TYPED_JSON} | {name: mask(run[name]) for name in _TYPED_TEXT}
        new |= self._resealed_cells({name: run[name] for name in _TYPED_CELLS if run[name]}, seal)
        if changed := {name: text for name, text in new.items() if text != run[name]}:
            self._set(**changed)
        query = "select id, answer, reason from runs_approval where run_id = %s and status = 'decided'"
        for row in database.rows(query, key):
            answer, reason = sealed(row["answer"]), seal(row["reason"])
            if (answer, reason) != (row["answer"], row["reason"]):
                database.update("runs_approval", row["id"], answer=answer, reason=reason)

    def end(self, ending: RunEnding) -> None:
        self._add_files(is_checkpoint=True)
        for table, old, new in (("runs_call", "running", "stopped"), ("runs_approval", "pending", "withdrawn")):
            self._database.rows(
                f"update {table} set status = %s where run_id = %s and status = %s", new, self.run.id, old
            )
        self._set(holder=None, **vars(ending))

    def _add_files(self, is_checkpoint: bool) -> None:
        if self._files:
            self._files.settle(is_checkpoint=is_checkpoint)
            files.add_changes(self._database, self.run.id, self._taken_files())

    def _taken_files(self) -> list[FileChange]:
        """Call it inside a transaction, so that changes are stored in their order."""
        unsent, self._unsent_files = self._unsent_files, []
        return [*unsent, *self._files.take_changes()] if self._files else []

    def _resealed_cells(self, cells: dict[str, str], seal: Callable[[Any], Any]) -> dict[str, str]:
        """Those that change. Their old blobs have a readable secret, so it pins none of them and asks for a sweep."""
        database, changed = self._database, {}
        unpinned = SharingCells(
            lambda keys: complete(database.load_blobs(list(keys), []), keys), self.codec.blobs.texts
        )
        for name, cell in cells.items():
            typed = Value.parse(cell, unpinned).json()
            if (sealed := seal(typed)) != typed:
                changed[name] = json_cells.encode(sealed, self.codec.blobs.put)
        if changed:
            database.rows("insert into runs_sweep default values")
            self.codec.blobs.texts.clear()
        else:
            unpinned.share()
        return changed

    def _set(self, **columns: Any) -> None:
        self._database.update("runs_run", self.run.id, **columns)

    def _output(self, batch: OutputBatch) -> list[Any]:
        printed = ([getattr(entry, name) for entry in batch.printed] for name in ("step", "node", "text"))
        return [self.run.id, self._holder, *printed, list(batch.streamed), list(batch.streamed.values())]
