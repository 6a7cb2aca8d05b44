"""The calls that a task had made before it had to start again from its top.

LangGraph reruns a node after an interrupt, and an enclosing node after a fork, a restart or a crash. Calls that
the node had finished are answered from here, with their result or their error, so that none is made twice.
"""

from __future__ import annotations

import threading
from collections import defaultdict
from typing import Any

from forkpoint.recording import volatile_values
from forkpoint.recording.steps import Task
from forkpoint.store.calls import CallKey, CallKind, CallRecord
from forkpoint.store.checkpoints import SubgraphCall
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord


class Journal:
    def __init__(self, reader: Reader, run: RunRecord) -> None:
        self._reader, self._codec, self._run = reader, reader.codec, run
        self._lock = threading.Lock()
        self._finished: dict[str, dict[CallKey, CallRecord]] = {}
        self._cut: dict[str, list[CallRecord]] = {}
        self._inner: dict[int | None, list[CallRecord]] = {}  # by the call that made them
        self._known: set[tuple[str, CallKey]] = set()
        self._used: set[tuple[str, CallKey]] = set()
        self._follows_an_answer = False

    def read(self, follows_an_answer: bool) -> None:
        calls, run = self._reader.unfinished_steps_calls(self._run), self._run
        self._finished, self._cut, self._inner = defaultdict(dict), defaultdict(list), defaultdict(list)
        self._known, self._used = {(call.task, call.key) for call in calls}, set()
        self._follows_an_answer, inherited = follows_an_answer, set(run.journal)
        for call in self._without_failures(calls) if follows_an_answer else calls:
            if call.kind.policy.follows_caller:
                self._inner[call.within].append(call)
            # A call's own process always stores how long it took, so one that stopped with no time was cut short.
            # A request or a command that was given up on the way may have taken effect all the same.
            was_cut = call.status == "stopped" and (call.seconds is None or call.kind.policy.follows_caller)
            is_partial = not call.is_whole and call.kind is not CallKind.TOOL
            is_partial &= call.kind is not CallKind.MODEL or call.status == "failed"
            is_ours = call.id in inherited or call.run == run.id
            if is_ours and (call.result or call.raised) and not is_partial:
                self._finished[call.task].setdefault(call.key, call)
            elif call.kind.may_write(call.name) and ((call.run == run.id and was_cut) or (is_ours and is_partial)):
                self._cut[call.task].append(call)

    def _without_failures(self, calls: list[CallRecord]) -> list[CallRecord]:
        """A person may have been asked to mend what failed, so a request or a command that never succeeded is made."""
        ended = [it for it in calls if it.kind.policy.follows_caller and it.run == self._run.id]
        failed = {it.id for it in ended if self._has_failed(it)}
        others = {(it.task, it.match) for it in ended if it.id not in failed}
        remade = {(it.task, it.key) for it in ended if it.id not in failed}  # after an earlier answer
        return [
            it
            for it in calls
            if it.id not in failed or ((it.task, it.match) in others and (it.task, it.key) not in remade)
        ]

    def _has_failed(self, call: CallRecord) -> bool:
        """A write that raised an error may have taken effect, and so does not count."""
        if not call.result:
            return bool(call.raised) and not call.kind.may_write(call.name)
        found = self._codec.read(call.result).get("status" if call.kind is CallKind.HTTP else "exit_code")
        code = found.scalar if found else None
        return type(code) is int and (code >= 400 if call.kind is CallKind.HTTP else code > 0)

    def answers(self, task: str, key: CallKey) -> bool:
        return key in self._finished.get(task, {})

    def knows(self, task: Task, key: CallKey) -> bool:
        """Whether that call had begun."""
        return (task.place, key) in self._known

    def was_dropped(self, task: Task, key: CallKey) -> bool:
        """Whether that call had begun, and nobody is asked about it as one that a crash cut short."""
        return self.knows(task, key) and all(it.key != key for it in self._cut.get(task.place, ()))

    def take(self, task: Task, key: CallKey, content: Any, is_exact: bool) -> CallRecord | None:
        """The same call, or the one that was made in its place.

        A clock or a uuid in its arguments comes out differently, but the call has still happened. On the way
        back to a subgraph so has any other. A call that `is_exact` is the same each time, and has no stand-in.
        """
        with self._lock:
            found = self._finished.get(task.place, {}).get(key)
            if found is None and not is_exact and (others := self._unused(task, key, self._answers_of(task))):
                now = self._codec.look(content)
                alike = (
                    it
                    for it in others
                    if volatile_values.VolatileMatcher(it.created_at).is_alike(self._codec.read(it.request).json(), now)
                )
                found = next(alike, None) or (others[0] if self.slots_ahead(task) else None)
            if found:
                self._use(task, found)
        return found

    def _use(self, task: Task, call: CallRecord) -> None:
        """The calls inside it are used with it."""
        self._used.add((task.place, call.key))
        for inner in self._inner.get(call.id, ()):
            self._use(task, inner)

    def doubts(self, task: Task, key: CallKey, is_exact: bool) -> list[CallRecord]:
        """The earlier tool calls that this one may repeat: those cut short, or one with other arguments."""
        cut = self._cut.get(task.place, [])
        with self._lock:
            found = [it for it in cut if it.key == key]
            if not found and not is_exact:
                finished = [] if self._follows_an_answer else self._answers_of(task)
                found = self._unused(task, key, sorted([*cut, *finished], key=lambda it: it.id))[:1]
            self._used.update((task.place, it.key) for it in found)
        return found

    def _answers_of(self, task: Task) -> list[CallRecord]:
        return list(self._finished.get(task.place, {}).values())

    def _unused(self, task: Task, key: CallKey, calls: list[CallRecord]) -> list[CallRecord]:
        """For a call that is new to the task, those of its name that have not been asked for again."""
        if (task.place, key) in self._known:
            return []
        return [it for it in calls if it.key.name == key.name and (task.place, it.key) not in self._used]

    def slots_ahead(self, task: Task) -> list[SubgraphCall]:
        """The graphs that the task had called, and is on its way back into."""
        slots = [] if task.scope.is_new else self._reader.subgraph_calls(self._run.id, task.namespace)
        return [slot for slot in slots if slot.index not in task.claimed]
