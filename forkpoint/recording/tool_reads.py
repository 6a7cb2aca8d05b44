"""What a tool reads and writes besides its arguments and its result, noted as it happens.

A path is `[ROOT, KEY]` for one value, or `[ROOT]` for the list of a root's keys, or for a root that has no keys. The
roots are `state`, `context`, `config`, `metadata`, `channels`, `store`, `file`, and `NAME injected` for an injected
argument. For the Store, KEY is the cell of an operation. `variables/calls.py` has more roots.

A call's `reads` is a dict from each path, as JSON, to `[VALUE]`, or to `[]` if nothing was there. For a setting, VALUE
is a digest. Its `writes` is `{"sent": [[CHANNEL, VALUE], ...], "changed": {PATH: [VALUE] or []}}`, and may have
changes to variables too.
"""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from forkpoint.masking import SECRETS
from forkpoint.recording import call_effects, watched_values
from forkpoint.recording.context import here
from forkpoint.values import shapes
from forkpoint.values.blobs import digest
from forkpoint.values.codec import ValueCodec

Path = tuple[str, ...]

FILE = "file"
READERS: dict[str, Callable[[str], list[Any]]] = {}  # those that serve every call of this process
SETTINGS = ("context", "config", "metadata")
# How those keys of the config begin that every run fills anew.
_RUNS_OWN = ("__", "checkpoint_", "langgraph_", "thread_id", "run_id", "lc_tool_call_id")
_WHOLE_RECORD = ("__dict__", "__getstate__", "__reduce_ex__")
_IS_PAUSED: ContextVar[bool] = ContextVar("reads_paused", default=False)


@contextmanager
def paused() -> Iterator[None]:
    """What is read in this block is not read by the tool."""
    token = _IS_PAUSED.set(True)
    try:
        yield
    finally:
        _IS_PAUSED.reset(token)


@dataclass(frozen=True)
class ToolSources:
    """All that one tool call could read or write."""

    roots: dict[str, Any] = field(default_factory=dict)
    readers: dict[str, Callable[[str], list[Any]]] = field(default_factory=dict)  # for the roots that are not values
    send: Callable[[list[tuple[str, Any]]], None] = lambda writes: None  # to the graph's channels

    def at(self, path: Path) -> list[Any]:
        """`[VALUE]`, or `[]` if nothing is there."""
        root, *key = path
        if reader := self.readers.get(root) or READERS.get(root):
            return reader(key[0])
        if root not in self.roots:
            return []
        parts = _parts(self.roots[root])
        if parts is None:
            return [] if key else [self.roots[root]]
        if key:
            return [parts[key[0]]] if key[0] in parts else []
        return [sorted(it for it in parts if not _is_runs_own(root, it))]

    def kept(self, codec: ValueCodec, path: Path) -> list[Any]:
        """The same, as a call's `reads` holds it."""
        return [_digest(codec, it) if path[0] in SETTINGS else it for it in self.at(path)]

    def write_again(self, writes: dict[str, Any]) -> None:
        for name, after in writes["changed"].items():
            root, *key = path = tuple(json.loads(name))
            before, holder = self.at(path), self.roots.get(root)
            if before and after and type(before[0]) is type(after[0]) and not shapes.is_scalar(after[0]):
                call_effects.become(before[0], after[0])
            elif key and isinstance(holder, dict):
                holder.pop(key[0], None)
                holder.update(zip(key, after, strict=False))
            elif key and after:
                object.__setattr__(holder, key[0], after[0])
        if writes["sent"]:
            self.send([(channel, value) for channel, value in writes["sent"]])


class ToolReads:
    """Watches one live call."""

    def __init__(self, codec: ValueCodec, sources: ToolSources) -> None:
        self._codec, self.sources = codec, sources
        self._lock, self._watching = threading.RLock(), ExitStack()
        self._before: dict[Path, str] = {}  # cells, from before the call could change them
        self._read: dict[Path, None] = {}
        self._sent: list[list[Any]] = []
        self._stand_ins: dict[tuple[str, int], Any] = {}
        self._is_open = True

    def watch(self, root: str, value: Any) -> Any:
        """What the tool gets in place of the root's value. One that has no keys counts as read."""
        with self._lock:
            if self._is_open and (root, id(value)) not in self._stand_ins:
                self._stand_ins[root, id(value)] = self._stand_in(root, value)
            return self._stand_ins.get((root, id(value)), value)

    def watch_attributes(self, record: Any, reader: watched_values.AttributeReader) -> None:
        """Other calls may share the record. A thread with no context may belong to any of them."""

        def if_ours(name: str, get: Callable[[], Any]) -> Any:
            is_ours = here().task is None or any(call.reads is self for call in here().live_calls)
            return reader(name, get) if is_ours and not _IS_PAUSED.get() else get()

        self._watching.enter_context(watched_values.attributes_of(record, if_ours))

    def note(self, path: Path) -> None:
        if path not in self._read and self.remember(path):
            self._read[path] = None

    def note_found(self, path: Path, value: Any) -> None:
        """For a value that would cost something to look up again."""
        if self._is_open and path not in self._read:
            self._before[path], self._read[path] = self._codec.encoder().exact([value]), None

    def remember(self, path: Path) -> bool:
        """Keeps the value as it is now, before the call changes it. False if this use does not count."""
        if not self._is_open or _IS_PAUSED.get() or _is_runs_own(path[0], path[-1]):
            return False
        with paused():
            cell = self._before.get(path) or self._codec.encoder().exact(self.sources.kept(self._codec, path))
        self._before.setdefault(path, cell)
        return True

    def note_sent(self, channel: str, value: Any) -> None:
        self.remember(("channels", channel))
        self._sent.append([channel, value])

    def close(self) -> None:
        with self._lock:
            self._is_open = False
            self._watching.close()
            self._stand_ins.clear()  # they refer back to this

    def cells(self, codec: ValueCodec, more_writes: dict[str, str]) -> tuple[str | None, str | None]:
        """`reads` and `writes`, once it is closed. The values that it read do not outlive their connection."""
        encoder = codec.encoder()
        with paused():
            mutable = [path for path in self._before if path[0] not in (*SETTINGS, *READERS, *self.sources.readers)]
            after = {path: _whole(codec, self.sources.at(path)) for path in mutable}
        changed = {json.dumps(path): cell for path, cell in after.items() if cell and cell != self._before[path]}
        writes = {"sent": encoder.exact(self._sent), "changed": encoder.record(changed)}
        reads = {json.dumps(path): self._before[path] for path in self._read}
        return (
            encoder.record(reads) if codec is self._codec else None,
            encoder.record(writes | more_writes) if changed or self._sent or more_writes else None,
        )

    def _stand_in(self, root: str, value: Any) -> Any:
        listener = _RootListener(self, root)
        if _parts(self.sources.roots.get(root)) is None or _parts(value) is None:
            listener.read_all()
        elif isinstance(value, dict):
            return watched_values.WatchedDict.of(value, listener)
        else:
            self.watch_attributes(value, listener.attribute_reader(type(value)))
        return value


class _RootListener:
    def __init__(self, reads: ToolReads, root: str) -> None:
        self._reads, self._root = reads, root

    def read(self, key: Any) -> None:
        if isinstance(key, str) and not _is_copying_config():
            self._reads.note((self._root, key))

    def read_keys(self) -> None:
        if not _is_copying_config():
            self._reads.note((self._root,))

    def read_all(self) -> None:
        self.read_keys()
        for key in _parts(self._reads.sources.roots.get(self._root)) or ():
            self.read(key)

    def will_change(self, key: Any) -> None:
        if isinstance(key, str):
            self._reads.remember((self._root, key))

    def attribute_reader(self, kind: type) -> watched_values.AttributeReader:
        fields = _parts(self._reads.sources.roots[self._root]) or {}

        def read(name: str, get: Callable[[], Any]) -> Any:
            if name in _WHOLE_RECORD:
                self.read_all()
            elif name in fields or not (name.startswith("_") or name in dir(kind)):  # a method reads for itself
                self.read(name)
            return get()

        return read


def _parts(value: Any) -> dict[str, Any] | None:
    """The values by key, or None if its keys cannot be watched."""
    if type(value) in (dict, watched_values.WatchedDict):
        return value if shapes.TEXT_ONLY.issuperset(map(type, dict.keys(value))) else None
    with paused():
        return shapes.fields_of(value) if watched_values.is_record(value) else None


def _whole(codec: ValueCodec, value: Any) -> str | None:
    """Its cell, unless a part cannot be saved. Putting that back would break a live connection, say."""
    encoder = codec.encoder()
    cell = encoder.exact(value)
    return None if encoder.lost else cell


def _is_runs_own(root: str, key: str) -> bool:
    return root in ("config", "metadata") and key.startswith(_RUNS_OWN)


def _is_copying_config() -> bool:
    """The libraries' `ensure_config` goes through the keys only to make a copy, which is watched as well."""
    frame: Any = sys._getframe(1)
    while frame.f_code.co_filename in (__file__, watched_values.__file__):
        frame = frame.f_back
    return bool(frame.f_code.co_name == "ensure_config" and frame.f_globals["__name__"].startswith("lang"))


def _digest(codec: ValueCodec, value: Any) -> str:
    """A setting may be a key. Masking would make one user's key look like another's, so it is fingerprinted."""
    try:
        text = json.dumps(value, sort_keys=True, default=codec.look)
    except (TypeError, ValueError):
        text = json.dumps(codec.look(value), sort_keys=True)
    return SECRETS.fingerprint(value, text) or digest(text.encode())
