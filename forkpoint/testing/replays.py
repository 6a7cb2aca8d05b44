"""One file and its agent, and the runs that are played on it."""

from __future__ import annotations

import datetime
import uuid
from dataclasses import dataclass, replace
from typing import Any

from forkpoint.hosting.file_replay.client import ReplayProcesses
from forkpoint.hosting.file_replay.jobs import Job, Played
from forkpoint.hosting.loading.target import Target
from forkpoint.replay import replay_options
from forkpoint.store.run_file.contents import RunContents, RunFile, Turn
from forkpoint.store.run_file.records import TurnSettings
from forkpoint.values import json_cells


@dataclass(frozen=True)
class Subject:
    """What a test is of."""

    file: RunFile
    target: Target
    processes: ReplayProcesses

    def new_job(
        self, parent: str, models: str, by_tool: dict[str, Any] | None = None, start: int = 0, **options: Any
    ) -> Job:
        """A run that starts where that one did, or later. It goes in a copy of the file, with none of its options."""
        file, old = (
            replace(self.file, runs=dict(self.file.runs), blobs=dict(self.file.blobs)),
            self.file.runs[parent].run,
        )
        new = file.new_fork(
            parent, start or old.forked_at or 0, str(uuid.uuid4()), datetime.datetime.now(datetime.timezone.utc)
        )
        new.run.replay = {**replay_options.checked(models, "strict", by_tool), **options, "from_file": True}
        if old.parent or old.recipe:  # a program's thread may have had state before the run
            return Job(file, new.run.id, [])
        new.run.head, new.pending = None, old.input
        return Job(file, new.run.id)

    def play(self, job: Job, turns: list[Turn], is_offline: bool, renews: bool = False) -> Played:
        """Each turn has a process of its own, as it had when it was recorded."""
        played = self.processes.play(self.target, job, is_offline, renews)
        for turn in turns:
            file, contents = played.file, played.file.runs[job.run]
            if contents.run.status != "finished" or contents.run.departure:
                break
            earlier = [it for _, it in file.read(contents.run.turns).entries()]
            contents.run.turns = json_cells.encode([*earlier, [contents.run.head, turn.given]], file.put)
            contents.run.output, contents.pending = None, turn.given.text
            if contents.run.recipe:
                _take_over(file, contents, turn)
            played = self.processes.play(self.target, replace(job, file=file, edits=None), is_offline, renews)
        return played


def _take_over(file: RunFile, contents: RunContents, turn: Turn) -> None:
    """What a recorded program gave that turn: its settings, and the items that it found in its Store."""
    run, recorded = contents.run, file.runs[turn.run]
    before, settings = run.settings_at(run.head or 0), recorded.run.settings_at(turn.after + 1)
    if settings != before:
        earlier = run.turn_settings or [TurnSettings(first=0, **before)]
        run.turn_settings = [*earlier, TurnSettings(first=(run.head or 0) + 1, **settings)]
        vars(run).update(settings)
    marks = [row.store_mark or 0 for row in file.timeline(turn.run)[turn.after : turn.after + 2]]
    found = [it for it in recorded.store_writes if not it.is_own and marks[0] < it.id <= marks[-1]]
    first = max((it.id for it in file.store_writes()), default=0) + 1
    contents.store_writes += [replace(it, id=key) for key, it in enumerate(found, first)]
