"""Checks that a file's records fit each other, and name nothing outside the project."""

from __future__ import annotations

import datetime
import json
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any

from forkpoint import pointers
from forkpoint.errors import ForkpointError, InvalidError
from forkpoint.masking import masked
from forkpoint.masking.masks import are_parts
from forkpoint.overrides import override
from forkpoint.store import checks, files
from forkpoint.store.call_rules import NEAREST, STOP, is_stub
from forkpoint.store.files import FileChange
from forkpoint.store.run_file.contents import RunContents, RunFile
from forkpoint.store.run_file.records import (
    NEWEST_VERSION,
    VERSION,
    AgentPlace,
    Header,
    SavedCall,
    SavedRow,
    SavedRun,
    TestPlan,
)
from forkpoint.values.stored_value import Value

MOST_TRIES = 100
MOST_CHUNKS = 1000  # of one file's content. With secrets it is JSON, and up to six times as long
_ENCODINGS = ("", "utf-8", "latin-1", "utf-32-le")
_AGENT_STATE = ("task", "system_prompt", "memory", "variables", "action")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DOTTED = re.compile(r"[^\W\d]\w*(\.\w+)*")


def check_start(header: Header, agent: AgentPlace, test: TestPlan | None) -> None:
    """Both checks raise ValueError with a clause that says what is wrong."""
    _need(header.version in range(VERSION, NEWEST_VERSION + 1), f"there is no format {header.version}")
    _need(abs(header.utc_offset) < 24 * 60, "utc_offset is in minutes")
    for path in (agent.folder, agent.file, agent.manifest, *agent.paths):
        _need(not path or is_inside(path), f"the path {path!r} leads out of the project")
    _need(bool(agent.file) + bool(agent.module) + bool(agent.manifest) <= 1, "give one of file, module and manifest")
    for name in (agent.module, agent.attribute, *(agent.setup or "").split(":")):
        _need(not name or _DOTTED.fullmatch(name), f"{name!r} is not a name in Python")
    if test:
        check_test(test)


def check_test(test: TestPlan) -> None:
    is_behaviour = test.strength == "behaviour"
    _need(1 <= test.must_pass <= test.tries <= MOST_TRIES, f"a test passes 1 to all of its 1 to {MOST_TRIES} tries")
    _need(test.checks or not is_behaviour, "a behaviour test needs at least one check")
    _need(
        is_behaviour or not (test.checks or test.unrecorded or test.tries > 1),
        "only a behaviour test has checks and tries",
    )
    _need(not (is_behaviour and (test.hold or test.ignore)), "only an exact test has hold and ignore")
    for name, rule in test.unrecorded.items():
        is_known = rule in (NEAREST, STOP) or is_stub(rule)
        _need(is_known, f'the rule for {name[:80]!r} must be "{NEAREST}", "{STOP}" or {{"stub": RESULT}}')
    try:
        for pointer in test.ignore:
            pointers.split(pointer)
        for check in test.checks:
            _need(checks.checked(check) == check, "a check is text, or an object with a question")
    except ForkpointError as error:
        raise ValueError(str(error)) from error


def check(file: RunFile) -> None:
    _need(file.header.run in file.runs, "the run that its first line names is not in it")
    calls, writes = file.calls(), file.store_writes()
    for found, name in ((calls, "calls"), (writes, "writes to the Store")):
        ids = [it.id for it in found]
        _need(len(set(ids)) == len(ids) and min(ids, default=1) > 0, f"the ids of its {name} must differ, from 1 on")
    known, seen = {it.id for it in calls}, dict[str, RunContents]()
    for key, contents in file.runs.items():
        _check_place(contents, seen, file)
        _check_options(contents.run, file)
        _check_records(contents, known, file)
        seen[key] = contents


def is_inside(path: str) -> bool:
    return not (path.startswith("/") or "\0" in path or ".." in path.split("/"))


def _check_place(contents: RunContents, earlier: dict[str, RunContents], file: RunFile) -> None:
    run = contents.run
    _need(_UUID.fullmatch(run.id), "a run's id is a uuid")
    _need(run.agent == file.agent.name, f"the run {run.id} is of another agent")
    _need(run.parent in earlier if earlier else run.parent is None, f"the parent of {run.id} must come before it")
    _need(run.family == next(iter(file.runs)), f"the run {run.id} is of another family")
    _need((run.parent is None) == (run.forked_at is None), "a fork has both a parent and forked_at")
    first, end = run.forked_at or 0, 0 if run.head is None else run.head + 1
    is_whole = len(contents.rows) == end - first and all(first <= it < end for it in contents.rows)
    _need(is_whole and first >= 0, f"the run {run.id} must have each step from {first} to its head")
    at, line = 0, {it.run.id: it for it in file.line(run.id)[1:]}
    for holder, start, last in run.inherits:
        rows = line[holder].rows if holder in line else {}
        _need(
            start == at and (last < start or (start in rows and last in rows)),
            f"{run.id} inherits steps that are not there",
        )
        at = max(at, last + 1)
    _need(at == first, f"{run.id} must inherit each step before its first")
    _need(all(owner is None or owner in line for owner, _ in run.store_view), "a fork sees only its ancestors' Stores")


def _check_options(run: SavedRun, file: RunFile) -> None:
    try:
        run.record()
        file.turns(run.id)
    except (TypeError, ValueError, AttributeError) as error:
        raise ValueError(f"the approve, replay or turns of {run.id} are not as Forkpoint writes them") from error
    try:
        for change in run.overrides:
            override.checked([change])
    except InvalidError as error:
        raise ValueError(f"an override of {run.id} is wrong: {error}") from error
    _need(_has(run.replay or None, models=str, tools=str, by_tool=dict, allow_network=bool), "replay lacks a mode")
    _need(all(type(it.after) is int for it in file.turns(run.id)), "a turn starts with a checkpoint's number")
    for config in (run.config, *(it.config for it in run.turn_settings)):
        _need(isinstance(config.get("configurable", {}), dict), "configurable is an object")
    _need(_has(run.departure, checkpoint=int, is_within=bool, reason=str, path=str | None), "a departure lacks a field")
    _need(_has(run.imported, source=str, thread=str), "an imported run names its source and its thread")


def _check_records(contents: RunContents, calls: set[int], file: RunFile) -> None:
    for row in contents.rows.values():
        saved = contents.checkpoints.get((row.namespace, row.checkpoint_id))
        _need(saved and saved.info, f"step {row.number} has no checkpoint")
        _need(_UUID.fullmatch(row.recorded_by), "recorded_by is a run's id")
        check_row(row, file.read)
    for call in contents.calls.values():
        _need(call.original in calls and call.original <= call.id, f"call {call.id} is a copy of no earlier call")
        _need(
            call.within is None or (call.within in calls and call.within < call.id),
            f"call {call.id} is within no earlier call",
        )
        check_call(call, file.read)
        places = range(override.EDITED_MESSAGE, len(contents.run.overrides))
        _need(all(it in places for it in call.overridden), f"call {call.id} names an override that its run lacks")
    for approval in contents.approvals.values():
        _need(_UUID.fullmatch(approval.id), "an approval's id is a uuid")
    for write in contents.store_writes:
        check_place(write.place)
    for change in contents.file_changes:
        _check_file(change, file)
    timed: list[Any] = [contents.run, *contents.rows.values(), *contents.calls.values(), *contents.approvals.values()]
    for time in (it.created_at for it in (*timed, *contents.store_writes)):
        check_time(time)


def check_row(row: SavedRow, read: Callable[[str], Value]) -> None:
    _need(all(len(it) == 2 for it in row.lost), "a lost value has a path and a type")
    if row.kind == "smolagents":
        state = read(row.state)
        _need(state.kind == "dict" and all(map(state.get, _AGENT_STATE)), f"step {row.number} has no agent's state")


def check_call(call: SavedCall, read: Callable[[str], Value]) -> None:
    _need(call.result or call.raised or call.status in ("running", "stopped"), f"call {call.id} has no result")
    _need(call.kind.policy.is_tool or read(call.request).kind == "dict", f"call {call.id} has no request")


def check_place(place: str) -> None:
    _need(list(_texts(place, is_list=True)), "a place in the Store is a list of texts")


def check_time(time: datetime.datetime) -> None:
    _need(time.tzinfo and 2000 < time.year < 3000, "a time has a zone, and is of this millennium")


def check_file(change: FileChange) -> None:
    (name,) = _texts(change.path, is_list=False)
    _need(name and is_inside(name) and posixpath.normpath(name) != ".", f"the path {name!r} leads out of the project")
    for state in filter(None, (change.before, change.after)):
        _need(state.kind in (files.FILE, files.FOLDER, files.LINK), f"{name} is of no known kind")
        _need(state.encoding in _ENCODINGS, f"{name} has no known encoding")
        _need(len(state.chunks) <= MOST_CHUNKS and 0 <= state.size < 1 << 63, f"{name} has no possible size")
        _need(0 <= state.mode <= 0o7777 and abs(state.modified) < 1 << 63, f"{name} has no possible mode or time")


def _check_file(change: FileChange, file: RunFile) -> None:
    check_file(change)
    name = change.name()
    for state in filter(None, (change.before, change.after)):
        if state.kind == files.LINK:
            target = b"".join(file.blobs[it] for it in state.chunks).decode(errors="replace")
            reached = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
            _need(not state.encoding and is_inside(reached), f"the link {name} leads out of the project")


def _texts(text: str, is_list: bool) -> Iterator[str]:
    """Each is a text, or the parts of one that held secrets."""
    data = json.loads(text)
    _need(isinstance(data, list) or not is_list, "a place in the Store is a list")
    for item in data if is_list else [data]:
        _need(isinstance(item, str) or (isinstance(item, list) and are_parts(item)), "a name is a text")
        yield item if isinstance(item, str) else masked(item)


def _has(data: dict[str, Any] | None, **types: Any) -> bool:
    return data is None or all(name in data and isinstance(data[name], kind) for name, kind in types.items())


def _need(condition: object, clause: str) -> None:
    if not condition:
        raise ValueError(clause)
