"""Which mode a fork's call has: the user's choice for its name or its kind, unless it has to be live."""

from __future__ import annotations

from typing import Any

from forkpoint.cached_attribute import cached_property
from forkpoint.recording.context import is_in_live_call
from forkpoint.recording.requests import CallRequest
from forkpoint.store import call_names
from forkpoint.store.calls import CallKind
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord


class CallModes:
    def __init__(self, reader: Reader, run: RunRecord) -> None:
        self._reader, self._run, self._options = reader, run, run.replay

    def of(self, request: CallRequest) -> Any:
        mode = self._options.mode(request.kind, request.names)
        if not request.kind.policy.follows_caller or self._options.chosen_for(request.names):
            return mode
        is_stale = (
            not request.may_write and mode != "strict" and call_names.host_in(request.name) in self._written_hosts
        )
        return "live" if is_stale or is_in_live_call() else mode

    def note_live(self, request: CallRequest) -> None:
        if self._run.forked_at is not None and request.kind is CallKind.HTTP and request.may_write:
            self._written_hosts.add(call_names.host_in(request.name))

    @cached_property
    def _written_hosts(self) -> set[str]:
        """Those that this fork may have changed, so that what the recording read there is out of date."""
        return {
            call_names.host_in(it) for it in self._reader.live_requests(self._run.id) if CallKind.HTTP.may_write(it)
        }
