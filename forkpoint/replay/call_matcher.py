"""Finds the recorded call that a new one repeats."""

from __future__ import annotations

import datetime
import difflib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from forkpoint.masking import SECRETS
from forkpoint.overrides.prompt_parts import TOOL_LISTS
from forkpoint.recording import volatile_values
from forkpoint.recording.requests import CallRequest
from forkpoint.replay import message_ids
from forkpoint.replay.lineage import Lineage
from forkpoint.replay.recorded_calls import RecordedCalls
from forkpoint.store.calls import CallKey, CallKind, CallSummary
from forkpoint.store.protocols import Reader
from forkpoint.text import storable

_ADDRESS = re.compile(r"(?i)url|base|server|host|endpoint")
MOST_CALLS_COMPARED = 200
LONGEST_COMPARED = 1000


class CallMatcher:
    def __init__(self, reader: Reader, recording: RecordedCalls, lineage: Lineage, from_file: bool = False) -> None:
        self._from_file = from_file
        self._reader, self._codec, self._recording, self._lineage = reader, reader.codec, recording, lineage
        self._asked: dict[int, tuple[Any, datetime.datetime]] = {}

    def by_key(self, request: CallRequest, key: CallKey) -> list[CallSummary]:
        """Those that asked the same, whatever a person then made of it."""
        names = dict.fromkeys(map(storable, (request.name, key.name)))  # an override may name another model
        return [it for name in names for it in self._recording.named(request.kind, name) if it.key.asks_as(key)]

    def alike(self, request: CallRequest, is_strict: bool) -> list[CallSummary]:
        """Those that differ only by a uuid, the clock or the order of tools and, for a strict call, by today's date."""
        now = self.said(request)
        if not (self._from_file or request.kind.policy.is_prompt or volatile_values.may_be_in(json.dumps(now))):
            return []
        entries = itertools.islice(self._named(request), request.kind.policy.most_compared)
        recorded = ((entry, *self.recorded(entry)) for entry in entries)
        return [entry for entry, old, at in recorded if self._lineage.then(entry.run, at, is_strict).is_alike(old, now)]

    def nearest(self, request: CallRequest) -> CallSummary | None:
        return next(self._named(request), None)

    def said(self, request: CallRequest) -> Any:
        return _essence(request.kind, self._codec.look(request.content))

    def recorded(self, entry: CallSummary) -> tuple[Any, datetime.datetime]:
        if entry.id not in self._asked:
            call = self._reader.call(entry.id)
            asked = _essence(call.kind, self._codec.read(call.request).json())
            if call.kind.policy.is_prompt:  # prompts are too large to keep
                return asked, call.created_at
            self._asked[entry.id] = asked, call.created_at
        return self._asked[entry.id]

    def closest(self, request: CallRequest) -> CallSummary | None:
        """The finished call of this tool whose arguments are most like these. One that is still unused comes first."""
        now = json.dumps(self.said(request), sort_keys=True)[:LONGEST_COMPARED]

        def likeness(entry: CallSummary) -> float:
            then = json.dumps(self.recorded(entry)[0], sort_keys=True)[:LONGEST_COMPARED]
            return difflib.SequenceMatcher(None, then, now).ratio()

        for entries in (self._named(request), self._recording.all_named(request.kind, storable(request.name))):
            finished = itertools.islice((it for it in entries if it.status == "finished"), MOST_CALLS_COMPARED)
            if found := max(finished, key=likeness, default=None):
                return found
        return None

    def _named(self, request: CallRequest) -> Iterator[CallSummary]:
        return self._recording.named(request.kind, storable(request.name))


def _essence(kind: CallKind, content: Any) -> Any:
    if SECRETS.uses_placeholders and kind.policy.is_priced:
        content = without_server(content)
    if kind.policy.is_priced and isinstance(content.get("options"), dict):
        content = {**content, "options": _with_tools_sorted(content["options"])}
    return message_ids.taken_out(content, []) if kind.policy.is_prompt else content


def _with_tools_sorted(options: Any, key: str = "") -> Any:
    """Some libraries keep their tools in a set, whose order is another in each process."""
    if isinstance(options, dict):
        return {name: _with_tools_sorted(it, name) for name, it in options.items()}
    if not (isinstance(options, list) and key in TOOL_LISTS):
        return options
    return sorted(map(_with_tools_sorted, options), key=_tool_name)


def _tool_name(tool: Any) -> str:
    """Protocols differ in how deep they put it."""
    if not isinstance(tool, dict):
        return ""
    return str(tool["name"]) if "name" in tool else "".join(map(_tool_name, tool.values()))


def without_server(content: Any) -> Any:
    """A model's request without its address, which the environment of the machine that recorded it may have given."""
    if not isinstance(options := content.get("options"), dict):
        return content
    kept = _without_addresses(options)
    path = str(options.get("server", "")).partition("?")[0]
    model = re.findall(r"/(?:models?|deployments)/[^/]+", path)  # some protocols name it only there
    return {**content, "options": {**kept, **({"model in the address": model} if model else {})}}


def _without_addresses(options: dict[str, Any]) -> dict[str, Any]:
    """Also within a client's own options. One that is not set is null, or absent."""
    inner = {
        name: _without_addresses(it) if name.endswith("kwargs") and type(it) is dict else it
        for name, it in options.items()
    }
    return {
        name: it
        for name, it in inner.items()
        if it != {} and not (_ADDRESS.search(name) and (it is None or str(it).startswith(("http://", "https://"))))
    }
