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
from forkpoint.store.run_file.contents import RunFile
from forkpoint.values import json_cells
from forkpoint.values.stored_value import Value


@dataclass(frozen=True)
class Subject:
    """What a test is of."""

    file: RunFile
    target: Target
    processes: ReplayProcesses

    def new_job(self, parent: str, models: str, by_tool: dict[str, Any] | None = None, **options: Any) -> Job:
        """A run that starts where that one did. It is added to a copy of the file, and no option is the file's own."""
        file, old = (
            replace(self.file, runs=dict(self.file.runs), blobs=dict(self.file.blobs)),
            self.file.runs[parent].run,
        )
        new = file.new_fork(parent, old.forked_at or 0, str(uuid.uuid4()), datetime.datetime.now(datetime.timezone.utc))
        new.run.replay = {**replay_options.checked(models, "strict", by_tool), **options, "from_file": True}
        if old.parent is None:
            new.run.head, new.pending = None, old.input
        return Job(file, new.run.id, [] if old.parent else None)

    def play(self, job: Job, turns: list[Value], is_offline: bool, renews: bool = False) -> Played:
        """Each turn has a process of its own, as it had when it was recorded."""
        played = self.processes.play(self.target, job, is_offline, renews)
        for given in turns:
            file, contents = played.file, played.file.runs[job.run]
            if contents.run.status != "finished" or contents.run.departure:
                break
            earlier = [turn for _, turn in file.read(contents.run.turns).entries()]
            contents.run.turns = json_cells.encode([*earlier, [contents.run.head, given]], file.put)
            contents.run.output, contents.pending = None, given.text
            played = self.processes.play(self.target, replace(job, file=file, edits=None), is_offline, renews)
        return played
