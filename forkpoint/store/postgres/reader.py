"""Reads runs from PostgreSQL. `protocols.Reader` says what each method gives."""

from __future__ import annotations

import datetime
import json
from typing import Any

from forkpoint.errors import NotFoundError
from forkpoint.store import effect_notes, store_views
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.cache_events import CacheEvent, CacheKey
from forkpoint.store.calls import CallRecord, CallSummary
from forkpoint.store.checkpoints import KEY, StoredCheckpoint, SubgraphCall, TaskWrite
from forkpoint.store.postgres import rows, store_items
from forkpoint.store.postgres.connection import Database
from forkpoint.store.postgres.saver import CellSaver
from forkpoint.store.runs import ForkPoint, LogEntry, RunRecord, Span, TimelineRow
from forkpoint.store.store_views import StoreWrite

_RUN = """
select id, agent, family, config, context, approve, required, sandbox_from, stream_tokens, parent_id, forked_at,
       inherits, journal, store_view, replay, secret_choices, status, head, output, error, departure, store_seed,
       kept_answers, recipe, overrides, sources, recorded_code, sandbox_kind, given_paths, sees_direct_calls
from runs_run where id = %s
"""
_LATEST_KEPT_ANSWERS = """
select kept_answers from runs_run
where agent = %s and parent_id is null and kept_answers is not null and loaded_at is null and recorded is null
order by created_at desc limit 1
"""
_TIMELINE = """
select row.* from unnest(%s::uuid[], %s::int[], %s::int[]) as span(run, first, last)
join runs_checkpoint as row on run_id = span.run and number between span.first and span.last
"""
_SUMMARY = "id, original, within, run_id, head, task, path, kind, name, gist, key, match, status, source"
_CALLS_IN_STEPS = f"""
select {_SUMMARY}, exists (
    select from runs_approval as asked
    where asked.run_id = call.run_id and call.task || ' ' || call.key = any(asked.inside)) as has_asked
from runs_call as call
where status in ('finished', 'failed') and step = any(%s) and (run_id = %s or id = any(%s)) order by id
"""
_UNFINISHED_STEPS_CALLS = """
select * from runs_call as call
where (run_id, step) in (select run_id, step from runs_call where id = any(%s))
   or run_id = %s and not exists (
        select from runs_checkpoint as done
        where done.run_id = call.run_id and done.step = call.step and done.recorded_by = call.run_id)
order by id
"""
_UNFINISHED_STEPS_WRITES = """
select step, node, kind, text from runs_log as log
where run_id = %s and kind = any(%s)
  and not exists (
      select from runs_checkpoint as done
      where done.run_id = log.run_id and done.step = log.step and done.recorded_by = log.run_id)
  and not exists (
      select from runs_log as later
      where later.run_id = log.run_id and later.id > log.id and later.kind = 'note' and later.text = %s)
"""
_CALLED_TOOLS = """
select distinct call.name from runs_call as call join runs_run as run on run.id = run_id
where call.kind = 'tool' and family = %s
"""
_DECIDED_INSIDE = """
select approval.* from runs_call as call join runs_approval as approval on approval.run_id = call.run_id
where call.id = %s and call.task || ' ' || call.key = any(approval.inside) and approval.status = 'decided'
order by approval.decided_at, approval.position
"""
_CHECKPOINTS = "select * from checkpoints where thread_id = %s and checkpoint_ns = %s and checkpoint_id"
_SUBGRAPH_HEADS = f"""
select distinct on (checkpoint_ns, born) * from (
    select *, metadata -> '{KEY}' ->> 'born' as born from checkpoints where thread_id = %s and checkpoint_ns <> ''
    and (strpos(checkpoint_ns, ':') = 0 or metadata -> '{KEY}' -> 'links' -> 0 ->> 'checkpoint' = %s)) as candidates
where born is not null order by checkpoint_ns, born, checkpoint_id desc
"""
_AGENT_HEADS = f"""
select distinct on (identity) checkpoints.*, number
from unnest(%s::text[], %s::int[], %s::int[]) as span(thread, first, last)
join checkpoints on thread_id = span.thread,
lateral (select metadata -> '{KEY}' as info) as infos,
lateral (select info -> 'slot' ->> 'identity' as identity, (info ->> 'number')::int as number) as parts
where identity <> '' and number between span.first and span.last
order by identity, number desc
"""
_WRITES = """
select task_id, task_path, idx, channel, convert_from(blob, 'utf8') as cell from checkpoint_writes
where thread_id = %s and checkpoint_ns = %s and checkpoint_id = %s order by task_id, idx
"""
_SUBGRAPH_CALLS = f"""
select distinct metadata -> '{KEY}' -> 'slot' as slot from checkpoints
where thread_id = %s and metadata -> '{KEY}' -> 'links' -> -1 ->> 'task' = %s
"""
_STORE_USES = f"""
select distinct link -> 'store' as uses from checkpoints, jsonb_array_elements(metadata -> '{KEY}' -> 'links') link
where thread_id = %s and link ->> 'task' = %s
"""
_STORE_WRITES = "select * from runs_storewrite where run = %s and id > %s and id <= %s and strpos(task, %s) > 0"
_CACHE_EVENTS = """
select thread_id, channel, blob from checkpoint_writes
where thread_id = any(%s) and checkpoint_ns = '__cache__' and checkpoint_id = any(%s)
"""
_LINEAGE = """
with recursive line as (
    select id, parent_id, forked_at, created_at, 0 as depth from runs_run where id = %s
    union all
    select run.id, run.parent_id, run.forked_at, run.created_at, depth + 1
    from runs_run as run join line on run.id = line.parent_id
)
select id::text as run, coalesce(forked_at, 0) as number, created_at from line order by depth
"""
_INNER_TASKS = """
select 1 from runs_call as call join runs_call as made on made.run_id = call.run_id and made.within = call.id
where call.id = %s and made.step <> call.step limit 1
"""
_BEFORE_THE_FORK = """
with recursive line as (
    select id, parent_id from runs_run where id = %s
    union all select run.id, run.parent_id from runs_run as run join line on run.id = line.parent_id
)
select * from runs_approval
where run_id in (select id from line) and task = %s and starts_with(key, %s) and decision in ('approve', 'edit')
  and head < %s and decided_at < (
    select min(first.created_at) from runs_checkpoint as own join runs_checkpoint as first using (number, checkpoint_id)
    where own.run_id = %s and own.number = %s and first.run_id in (select id from line))
order by decided_at desc limit 1
"""
_CALLS_AROUND = """
with recursive around as (
    select within, match from runs_call where id = %s
    union all select call.within, call.match from runs_call as call join around on call.id = around.within
) select match from around
"""
_FIRST_PROMPT = """
select request from runs_call as call join runs_run as run on run.id = run_id
where run.family = %s and call.kind = 'model' order by call.id limit 1
"""


class PostgresReader:
    def __init__(self, database: Database) -> None:
        self._database, self._rows, self.codec = database, database.rows, database.codec

    def run(self, run: str) -> RunRecord:
        for row in self._rows(_RUN, run):
            return rows.to_run(row)
        raise NotFoundError(f"The run {run} has been deleted.")

    def pending_input(self, run: str) -> list[Any]:
        (row,) = self._rows("select pending, recipe is not null as is_exact from runs_run where id = %s", run)
        if not (cell := row["pending"]):
            return []
        return [self.codec.decode(cell) if row["is_exact"] else self.codec.read(cell).json()]

    def lineage(self, run: str) -> list[ForkPoint]:
        return [ForkPoint(**row) for row in self._rows(_LINEAGE, run)]

    def timeline(self, spans: list[Span]) -> list[TimelineRow]:
        return list(map(rows.to_timeline_row, self._rows(f"{_TIMELINE} order by number", *_columns(spans))))

    def row(self, id: int) -> TimelineRow:
        return rows.to_timeline_row(self._rows("select * from runs_checkpoint where id = %s", id)[0])

    def last_top_row(self, spans: list[Span], is_input: bool = False) -> TimelineRow | None:
        query = f"{_TIMELINE} where namespace = '' and (step = '' or not %s) order by number desc limit 1"
        return next(map(rows.to_timeline_row, self._rows(query, *_columns(spans), is_input)), None)

    def first_time(self, run: str, number: int) -> datetime.datetime | None:
        query = "select min(created_at) from runs_checkpoint where run_id = %s and number >= %s"
        return next(iter(self._values(query, run, number)), None)

    def drawn_uuids(self, runs: list[str]) -> set[int]:
        return set(self._values("select unnest(drawn) from runs_checkpoint where run_id = any(%s)", runs))

    def call(self, id: int) -> CallRecord:
        return rows.to_call(CallRecord, self._rows("select * from runs_call where id = %s", id)[0])

    def calls_after(self, runs: list[str], after: int, also: list[int]) -> list[CallSummary]:
        return self._summaries("run_id = any(%s) and (id > %s or id = any(%s))", runs, after, also)

    def calls_in_steps(self, run: RunRecord, steps: list[str]) -> list[tuple[CallSummary, bool]]:
        found = self._rows(_CALLS_IN_STEPS, steps, run.id, run.journal)
        return [(rows.to_call(CallSummary, row), row["has_asked"]) for row in found]

    def unfinished_steps_calls(self, run: RunRecord) -> list[CallRecord]:
        return [rows.to_call(CallRecord, row) for row in self._rows(_UNFINISHED_STEPS_CALLS, run.journal, run.id)]

    def reused_calls(self, run: str) -> list[CallSummary]:
        return self._summaries("run_id = %s and original is not null", run)

    def matches_around(self, call: int | None) -> list[str]:
        return self._values(_CALLS_AROUND, call)

    def has_inner_steps(self, call: int) -> bool:
        return bool(self._rows(_INNER_TASKS, call))

    def times_made(self, run: str, match: str) -> int:
        query = "select 1 from runs_call where run_id = %s and match = %s and (status <> 'stopped' or seconds is null)"
        return len(self._rows(query, run, match))

    def first_prompt(self, family: str) -> str | None:
        return next(iter(self._values(_FIRST_PROMPT, family)), None)

    def called_tools(self, family: str) -> list[str]:
        return self._values(_CALLED_TOOLS, family)

    def is_imported_call(self, family: str, key: str) -> bool:
        return bool(self._rows("select 1 from runs_run where id = %s and imported -> 'made' ? %s", family, key))

    def allowed_names(self, agent: str) -> list[str]:
        return list(self._values("select tool from runs_allowedtool where agent = %s", agent))

    def latest_kept_answers(self, agent: str) -> str | None:
        """Those of the agent's latest original run that was served here."""
        return next(iter(self._values(_LATEST_KEPT_ANSWERS, agent)), None)

    def is_allowed(self, agent: str, names: list[str]) -> bool:
        return bool(self._rows("select 1 from runs_allowedtool where agent = %s and tool = any(%s)", agent, names))

    def sees_world(self, run: str) -> bool:
        return bool(self._rows("select 1 from runs_run where id = %s and sees_world", run))

    def live_requests(self, run: str) -> list[str]:
        query = "select distinct name from runs_call where run_id = %s and kind = 'http' and source = 'live'"
        return self._values(query, run)

    def node_writes(self, runs: list[str]) -> list[tuple[str, str]]:
        query = "select distinct node, text from runs_log where run_id = any(%s) and kind = %s order by text"
        return [(row["node"], row["text"]) for row in self._rows(query, runs, effect_notes.WRITE)]

    def unfinished_steps_writes(self, run: str) -> list[LogEntry]:
        found = self._rows(_UNFINISHED_STEPS_WRITES, run, list(effect_notes.WRITES), effect_notes.INTERRUPTED)
        return [LogEntry(**row) for row in found]

    def approvals(
        self, run: str, task: str | None = None, prefix: str = "", tool: str | None = None, status: str | None = None
    ) -> list[ApprovalRecord]:
        equal = {"run_id": run, "task": task, "tool": tool, "status": status}
        wanted = {f"{name} = %s": value for name, value in equal.items() if value is not None}
        query = f"select * from runs_approval where {' and '.join(wanted)} and starts_with(key, %s)"
        return self._approvals(f"{query} order by created_at, position", *wanted.values(), prefix)

    def approved_before_fork(self, fork: RunRecord, task: str, prefix: str) -> list[ApprovalRecord]:
        return self._approvals(_BEFORE_THE_FORK, fork.parent, task, prefix, fork.forked_at, fork.id, fork.forked_at)

    def decided_inside(self, call: int) -> list[ApprovalRecord]:
        return self._approvals(_DECIDED_INSIDE, call)

    def saver(self) -> CellSaver:
        return CellSaver(self._database)

    def checkpoint(self, run: str, namespace: str, id: str) -> StoredCheckpoint:
        return rows.to_checkpoint(self._rows(f"{_CHECKPOINTS} = %s", run, namespace, id)[0])

    def checkpoint_before(self, run: str, namespace: str, id: str) -> StoredCheckpoint | None:
        found = self._rows(f"{_CHECKPOINTS} < %s order by checkpoint_id desc limit 1", run, namespace, id)
        return next(map(rows.to_checkpoint, found), None)

    def subgraph_heads(self, run: str, under: str) -> list[StoredCheckpoint]:
        return list(map(rows.to_checkpoint, self._rows(_SUBGRAPH_HEADS, run, under)))

    def agent_heads(self, spans: list[Span]) -> list[StoredCheckpoint]:
        found = self._rows(_AGENT_HEADS, *_columns(spans))
        return list(map(rows.to_checkpoint, sorted(found, key=lambda row: row["number"])))

    def writes(self, run: str, namespace: str, checkpoint: str) -> list[TaskWrite]:
        return [TaskWrite(**row) for row in self._rows(_WRITES, run, namespace, checkpoint)]

    def subgraph_calls(self, run: str, task: str) -> list[SubgraphCall]:
        found = (SubgraphCall(**slot) for slot in self._values(_SUBGRAPH_CALLS, run, task))
        return sorted(found, key=lambda slot: slot.index)

    def store_uses(self, run: str, task: str) -> dict[str, str]:
        return {key: cell for uses in self._values(_STORE_USES, run, task) for key, cell in uses.items()}

    def store_items(self, view: store_views.View, after: int = 0) -> list[StoreWrite]:
        return list(map(rows.to_store_write, self._rows(store_items.LATEST, *store_items.arguments(view, after))))

    def store_writes(self, run: str, after: int = 0, until: int | None = None, task: str = "") -> list[StoreWrite]:
        last = store_views.EVERYTHING if until is None else until
        return list(map(rows.to_store_write, self._rows(f"{_STORE_WRITES} order by id", run, after, last, task)))

    def cache_events(self, runs: list[str], keys: list[CacheKey]) -> list[CacheEvent]:
        found = self._rows(_CACHE_EVENTS, runs, list(map(str, keys)))
        return [CacheEvent(row["thread_id"], row["channel"], *json.loads(bytes(row["blob"]))) for row in found]

    def _values(self, query: str, *params: Any) -> list[Any]:
        """Of a query with one column."""
        return [value for row in self._rows(query, *params) for value in row.values()]

    def _summaries(self, condition: str, *params: Any) -> list[CallSummary]:
        found = self._rows(f"select {_SUMMARY} from runs_call where {condition} order by id", *params)
        return [rows.to_call(CallSummary, row) for row in found]

    def _approvals(self, query: str, *params: Any) -> list[ApprovalRecord]:
        return list(map(rows.to_approval, self._rows(query, *params)))


def _columns(spans: list[Span]) -> list[list[Any]]:
    return [list(column) for column in zip(*spans, strict=True)]
