"""What a call changes, and which values its result may depend on."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from forkpoint.recording.requests import CallRequest
from forkpoint.recording.steps import LiveCall
from forkpoint.recording.variables import program_links
from forkpoint.recording.variables.images import Image
from forkpoint.recording.variables.watch import Variable
from forkpoint.store.variable_changes import VariableChange

if TYPE_CHECKING:
    from forkpoint.guest.variables.runs import RunVariables


class CallVariables:
    def __init__(self, run: RunVariables) -> None:
        self._run = run
        self._before: dict[LiveCall, dict[Variable, Image]] = {}

    def add_readers(self, request: CallRequest) -> None:
        request.sources.readers.update(dict.fromkeys(program_links.ROOTS, lambda key: []))

    def open(self, live: LiveCall, request: CallRequest) -> None:
        if not (run := self._run).is_needed():
            return
        with run.session.guard():
            if not ((names := run.names_of(request)) or request.kind.policy.is_tool):
                return
            if work := run.open(live, lambda: names, None):
                live.listener, self._before[live] = run.listener_for(work), run.images()
                work.is_heard = bool(live.listener and request.kind.policy.is_tool)

    def close(self, live: LiveCall, request: CallRequest) -> list[VariableChange]:
        run = self._run
        if (before := self._before.pop(live, None)) is None:
            return []
        with run.session.guard():
            if live.listener:
                live.listener.is_listening = False
            work, changes = run.works.get(live), run.end(live) or []
            if work and live.reads:
                has_company = request.is_exact or live.task.is_in_company or work.has_company
                root, images = (
                    (program_links.AT_TOP_STEP, run.at_step) if has_company else (program_links.AT_CALL, before)
                )
                for variable in filter(run.is_restored, run.read(work)):
                    digest = program_links.digest(images[variable]) if variable in images else ""
                    live.reads.note_found((root, json.dumps([*variable, variable in images])), digest)
            return run.stored(changes)
        return []
