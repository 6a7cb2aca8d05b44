"""Asks a person before a write that cannot be replayed: in a fork, or in a step that had made it before a restart."""

from __future__ import annotations

from forkpoint.approvals.decisions import GUARD, ApprovalRequest
from forkpoint.approvals.holds import Holds
from forkpoint.cached_attribute import cached_property
from forkpoint.recording.context import here, is_in_live_call
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.outside_effects import EffectRecorder, OutsideEffect
from forkpoint.recording.steps import Scope, Task
from forkpoint.replay.call_resolver import RejectedEffect
from forkpoint.replay.departures import Departure
from forkpoint.replay.earlier_writes import EarlierWrites
from forkpoint.replay.journal import Journal
from forkpoint.replay.timeline_follower import TimelineFollower
from forkpoint.store import effect_notes
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord
from forkpoint.text import storable

_ABOUT_TO_WRITE = (
    "The step {} is about to write there, which Forkpoint can neither replay nor undo. Approving lets this step write"
    " there as often as it needs. Rejecting stops the run."
)
_LASTING = (
    "{} Forkpoint cannot see what compiled code sends, so it can neither replay nor undo it. Approving lets {} and"
    " every later step of this fork send there. Rejecting stops the run."
)


class GuardedEffectRecorder(EffectRecorder):
    def __init__(
        self,
        output: OutputRecorder,
        reader: Reader,
        run: RunRecord,
        holds: Holds,
        follower: TimelineFollower,
        journal: Journal,
    ) -> None:
        super().__init__(output)
        self._reader, self._run, self._holds, self._follower = reader, run, holds, follower
        self._journal = journal
        self._writing: dict[Scope, str] = {}  # the step of each that wrote last
        self._opened: set[str] = set()  # the targets that were approved for the rest of the fork

    def note_interruption(self) -> None:
        """LangGraph itself will start the unfinished nodes again, so their writes are repeated without asking."""
        if any(scope.step == step for scope, step in self._writing.items()):
            self._output.log("note", effect_notes.INTERRUPTED)
        self.earlier, self._writing = EarlierWrites([]), {}

    def before(self, task: Task, effect: OutsideEffect) -> None:
        """It first blocks until a person allows a write that needs that."""
        if effect.may_write:
            self._ask_if_repeated(task, effect)
            self._writing[task.scope] = task.scope.step
        self.allow(task, effect)
        super().before(task, effect)

    def allow(self, task: Task, effect: OutsideEffect) -> None:
        is_new = effect.may_write and effect.target not in task.home.writable
        if is_new and not is_in_live_call() and self._needs_permission(effect.target):
            self._ask(task, effect)
            (self._opened if effect.is_lasting else task.home.writable).add(effect.target)

    def written_by(self, node: str) -> list[str]:
        """Where this node wrote in the fork's ancestors, of the places that still need permission."""
        return [it for it in self._written.get(storable(node), ()) if self._needs_permission(it)]

    def _ask_if_repeated(self, task: Task, effect: OutsideEffect) -> None:
        """For a tool or a block of generated code. A node has asked before it started."""
        calls = [it for it in here().live_calls if it.task is task]
        kind = effect_notes.kind_of(True, bool(calls))
        if effect.target not in (targets := self.earlier.targets(task, kind)):
            return
        if calls and not self._journal.was_dropped(task, calls[-1].key):
            return
        name = effect_notes.permission_for(", ".join(sorted(targets)))
        about = self.earlier.description(task, calls[-1].key.name if calls else task.name, kind)
        asked = ApprovalRequest(
            "in_doubt", name, name, ("approve", "reject"), None, f"{about} Rejecting stops the run."
        )
        decided = self._holds.ask(task, asked, self.earlier.key(task, kind))
        if decided.decision == "reject":
            raise RejectedEffect(decided.refusal(f"the {name}"))
        self.earlier.allow(task, kind)
        task.home.writable.update(targets)

    def _needs_permission(self, target: str) -> bool:
        run, name = self._run, storable(effect_notes.permission_for(target))
        mode = run.replay.chosen_for([name]) or run.replay.tools
        if mode == "live" or target in self._opened:
            return False
        return mode not in ("guarded", "reuse") or not self._reader.is_allowed(run.agent, [name])

    def _ask(self, task: Task, effect: OutsideEffect) -> None:
        name = effect_notes.permission_for(effect.target)
        about = _LASTING.format(effect.detail, task.name) if effect.is_lasting else _ABOUT_TO_WRITE.format(task.name)
        about = f"{about} {effect.caution}".strip()
        self._follower.leave(task.scope.number, Departure(f"It is about to {name}, which cannot be replayed."))
        form = GUARD if self._run.replay.tools == "guarded" else "hold"
        asked = ApprovalRequest("unrecorded", effect.detail, name, ("approve", "reject"), None, about, form)
        decided = self._holds.ask(task, asked, storable(name))
        if decided.decision == "reject":
            raise RejectedEffect(decided.refusal(f"the {name}"))

    @cached_property
    def earlier(self) -> EarlierWrites:
        """It is first read before this process notes any write."""
        return EarlierWrites([] if self._run.head is None else self._reader.unfinished_steps_writes(self._run.id))

    @cached_property
    def _written(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        ancestors = [it.run for it in self._reader.lineage(self._run.id)[1:]] if self._run.parent else []
        for node, text in self._reader.node_writes(ancestors) if ancestors else ():
            found[node] = list(dict.fromkeys([*found.get(node, ()), effect_notes.target_in(text)]))
        return found
