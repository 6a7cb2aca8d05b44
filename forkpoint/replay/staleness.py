"""Compares what a recorded tool call read with what it would read now."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from forkpoint.masking import SECRETS
from forkpoint.recording.requests import CallRequest
from forkpoint.recording.steps import Task
from forkpoint.recording.tool_reads import FILE
from forkpoint.recording.variables import history, program_links
from forkpoint.recording.variables.calls import ROOTS as VARIABLES
from forkpoint.replay import message_ids
from forkpoint.replay.lineage import Lineage
from forkpoint.store import variable_changes
from forkpoint.store.calls import CallRecord
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord, Span
from forkpoint.values.stored_value import LOST


@dataclass(frozen=True)
class Freshness:
    differing: list[str]  # the names of what differs, as in `context.user`
    new_ids: dict[str, str]  # of the call and of the messages that it read, by the recorded ones


class StalenessCheck:
    def __init__(self, reader: Reader, run: RunRecord, lineage: Lineage) -> None:
        self._reader, self._codec, self._run, self._lineage = reader, reader.codec, run, lineage

    def check(self, task: Task, recorded: CallRecord, request: CallRequest) -> Freshness:
        given = self._json(recorded.given) or {}
        old_ids, new_ids = [given.get("id")], [request.given.get("id")]
        pairs = {
            name: (given.get(name), request.given.get(name))
            for name in {**given, **request.given}
            if name.startswith("closure ")
        }
        if recorded.reads is not None:
            pairs |= self._read(recorded, request)
        elif request.kind.policy.is_tool and recorded.source != "stub":
            pairs |= self._given(task, recorded, request, given)
        then, differing = self._lineage.then(recorded.run, recorded.created_at), []
        for name, (old, new) in pairs.items():
            were, are = list[Any](), list[Any]()
            if then.is_alike(message_ids.taken_out(old, were), message_ids.taken_out(new, are)):
                old_ids, new_ids = old_ids + were, new_ids + are
            else:
                differing.append(_shown(name))
        renamed = zip(old_ids, new_ids, strict=False)
        return Freshness(
            list(dict.fromkeys(differing)),
            {old: new for old, new in renamed if isinstance(old, str) and isinstance(new, str)},
        )

    def shared_variables(self, recorded: CallRecord) -> list[str]:
        """Those that changed during the call, by its doing or by that of other work in the recorded program."""
        changes = [] if self._run.replay.is_strict else variable_changes.of_call(self._codec, recorded.writes)
        return [history.shown((it.space, it.name)) for it in changes if it.kind == variable_changes.UNSURE]

    def has_other_sender(self, recorded: CallRecord, request: CallRequest) -> bool:
        """Whether a request's credentials differ in both value and origin. Only those of one key can be compared."""
        if (new := request.given.get("sender")) is None:
            return False
        old = (self._json(recorded.given) or {}).get("sender")
        if old is None or not all(SECRETS.keys[0].has_made(it[0]) for it in old):
            return False
        known = [{proof for it in side for proof in it} for side in (new, old)]
        return any(others.isdisjoint(it) for side, others in zip((old, new), known, strict=True) for it in side)

    def changed_files(self, recorded: CallRecord, request: CallRequest, runs_commands: bool) -> list[str]:
        """Of the run's own files that the call names or read, and did not write. For a command, also of its code."""
        sides = (self._json(recorded.given) or {}).get("files", {}), request.given.get("files", {})
        groups = ("named", "source") if runs_commands else ("named",)
        old, new = ({name: it for group in groups for name, it in side.get(group, {}).items()} for side in sides)
        changed = [name for name in {**old, **new} if old.get(name) != new.get(name)]
        for key, version in (self._json(recorded.reads) or {}).items():
            root, *name = json.loads(key)
            if root == FILE and name[0] not in changed and version != request.sources.at((FILE, name[0])):
                changed += name
        written = request.files_written_by(recorded.original) if changed else []  # those writes are made again
        return [name for name in changed if name not in written]

    def _read(self, recorded: CallRecord, request: CallRequest) -> dict[str, tuple[Any, Any]]:
        """A value that cannot be saved, such as a connection, is compared only in the parts that can."""
        pairs = {}
        for name, old in self._json(recorded.reads).items():
            if (path := tuple(json.loads(name)))[0] == FILE:
                continue
            new = request.sources.kept(self._codec, path)
            if path[0] in (*VARIABLES, *program_links.ROOTS):
                if new and not self._run.replay.is_strict:  # which has no way to go on but the recorded result
                    pairs[f"variable.{history.shown(json.loads(path[1])[:2])}"] = old, new
            elif f'"{LOST}":' not in json.dumps(old):
                pairs[".".join(path)] = old, self._codec.look(new)
            elif new:
                pairs[".".join(path)] = old, self._json(self._codec.encoder().exact(new))
        return pairs

    def _given(self, task: Task, recorded: CallRecord, request: CallRequest, given: dict[str, Any]) -> dict[str, Any]:
        """With no record of its reads, it may have read all that it was given."""
        run = self._reader.run(recorded.run)
        roots = request.sources.roots
        pairs = {
            "config": (run.config.get("configurable") or {}, self._run.config.get("configurable") or {}),
            "context": (run.context, self._run.context),
            **{
                name: (given[name], self._codec.look(roots[name]))
                for name in given.keys() & roots.keys() - {"config", "context"}
            },
        }
        has_state = any(name == "state" or name.endswith(" injected") for name in roots.keys() - pairs.keys())
        if has_state and task.scope.info:
            then = self._reader.timeline([Span(recorded.run, recorded.checkpoint, recorded.checkpoint)])
            pairs["state"] = self._json(then[0].state if then else None), self._json(task.scope.info.state)
        return pairs

    def _json(self, cell: str | None) -> Any:
        return self._codec.read(cell).json() if cell else None


def _shown(name: str) -> str:
    root, dot, key = name.partition(".")
    plain = {"channels": "state"}.get(root, root).removesuffix(" injected").removeprefix("closure ")
    return {"store": "the Store", "variable": key}.get(root, f"{plain}{dot}{key}")
