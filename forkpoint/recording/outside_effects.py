"""Notes what a step does to the world that cannot be replayed, such as a write to a database."""

from __future__ import annotations

from dataclasses import dataclass

from forkpoint.recording.context import here
from forkpoint.recording.output import OutputRecorder
from forkpoint.recording.steps import Task
from forkpoint.store import effect_notes
from forkpoint.text import one_line

MOST_NOTES = 20  # of one task, for each target and kind of note


@dataclass(frozen=True)
class OutsideEffect:
    target: str  # such as `PostgreSQL at db:5432`
    detail: str  # such as the statement, without its values
    may_write: bool = True
    is_idempotent: bool = False  # doing it again changes nothing
    caution: str = ""  # for whoever approves it
    is_lasting: bool = False  # it opens a way out whose later use is not heard, so one approval covers the whole fork


def compiled_connection(place: str, detail: str) -> OutsideEffect:
    return OutsideEffect(f"{place} from compiled code", detail, is_lasting=True)


class EffectRecorder:
    def __init__(self, output: OutputRecorder) -> None:
        self._output = output

    def allow(self, task: Task, effect: OutsideEffect) -> None:
        """Returns once the task may have that effect. It notes nothing."""

    def before(self, task: Task, effect: OutsideEffect) -> None:
        """Call it just before the effect takes place."""
        is_in_call = any(call.task is task for call in here().live_calls)
        kind = effect_notes.kind_of(effect.may_write, is_in_call)
        noted = task.noted_effects.setdefault((kind, effect.target), set())
        if effect.detail not in noted and len(noted) < MOST_NOTES:
            noted.add(effect.detail)
            self._output.log(kind, effect_notes.text_of(effect.target, one_line(effect.detail, 500)))
