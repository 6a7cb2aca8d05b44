"""Exact bytes for the values that have no structural form. Only agent processes read them."""

from __future__ import annotations

import functools
import importlib
import io
import os
import pickle
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import cloudpickle

from forkpoint.errors import RestoreError
from forkpoint.masking import RESTORER, SECRETS, binary
from forkpoint.values import data_summaries, local_classes, tool_functions
from forkpoint.values.blobs import Blobs
from forkpoint.values.large_values import Moment, is_large, stands_alone
from forkpoint.values.lost import Lost

OWN_BLOB = 1 << 16
DEEPEST_SEARCH = 4  # for the part to give up, in a value that is nested too deep to pickle
# What values stored by earlier releases call the library's own functions and errors, and where those are.
_MONTY_GRAPHS = "forkpoint.integrations.smolagents.sandbox.monty.object_graphs"
_MOVED = {
    "_forkpoint_engine.smol.sandbox.graphs": _MONTY_GRAPHS,
    "forkpoint.integrations.smolagents.sandbox.object_graphs": _MONTY_GRAPHS,
    "_forkpoint_engine.smol.": "forkpoint.integrations.smolagents.",
    "_forkpoint_engine.mcp.links": "forkpoint.integrations.mcp.connections",
    "_forkpoint_engine.importing.unrestored": "forkpoint.hosting.thread_import.unrestored",
    "_forkpoint_engine.": "forkpoint.",
}


class Dialect:
    """How live objects are referred to, not copied. The smolagents driver extends it."""

    def reference(self, value: Any) -> tuple[Any, ...] | None:
        return None

    def text(self, value: str) -> tuple[Any, ...] | None:
        """The reference that stands for a text."""
        return ("secret", parts) if (parts := SECRETS.split(value)) else None

    def resolve(self, reference: tuple[Any, ...]) -> Any:
        return Lost(str(reference[0]))

    def reduce(self, value: Any) -> Any:
        return NotImplemented

    def owns(self, value: Any) -> bool:
        """Whether an object is the user's own, and so worth keeping when one attribute is lost."""
        return False


@dataclass(frozen=True)
class Pickled:
    chunks: list[str]
    buffers: list[list[str]]
    inside: tuple[str, ...] = ()  # the blobs that its bytes name

    def digests(self) -> list[str]:
        return [*chain(self.chunks, *self.buffers, self.inside)]


class FixedBytes:
    """Bytes that never change. They are searched for secrets and stored once, however often they are pickled."""

    def __init__(self, data: bytes | bytearray, may_hold_text: bool) -> None:
        self.data, self.may_hold_text = data, may_hold_text
        self.stored: tuple[Blobs, object, list[str]] | None = None  # where, for which secrets, and as which chunks


def class_name(kind: type) -> str | None:
    """The name that imports this very class, if there is one."""
    found: Any = sys.modules.get(kind.__module__)
    for part in kind.__qualname__.split("."):
        found = getattr(found, part, None)
    return f"{kind.__module__}:{kind.__qualname__}" if found is kind else None


def find_class(module: str, name: str) -> Any:
    """Imports what a stored value names."""
    for old, new in _MOVED.items():
        module = new + module.removeprefix(old) if module.startswith(old) else module
    try:
        found: Any = importlib.import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
    except (ImportError, AttributeError) as error:
        raise RestoreError(
            f"The checkpoint holds a {module}.{name}, which no longer imports ({error})."
            " Bring it back under that name, or start a new run."
        ) from error
    return found


def dump(value: Any, blobs: Blobs, dialect: Dialect, lost: dict[int, Lost], moment: Moment | None = None) -> Pickled:
    work = functools.partial(_dump, value, blobs, dialect, lost, moment := moment or Moment(blobs.large))
    return moment.made(value, type(dialect).text, work) if is_large(value) else work()


def _dump(value: Any, blobs: Blobs, dialect: Dialect, lost: dict[int, Lost], moment: Moment) -> Pickled:
    buffers: list[pickle.PickleBuffer] = []

    def in_band(buffer: pickle.PickleBuffer) -> bool:
        small = buffer.raw().nbytes < OWN_BLOB
        if not small:
            buffers.append(buffer)
        return small

    file = io.BytesIO()
    pickler = _Pickler(file, value, blobs, dialect, lost, in_band, moment)
    pickler.dump(value)
    apart = [blobs.put_chunks(buffer.raw()) for buffer in buffers]
    return Pickled(blobs.put_chunks(file.getbuffer()), apart, tuple(dict.fromkeys(pickler.inside)))


def load(pickled: Pickled, blobs: Blobs, dialect: Dialect) -> Any:
    buffers = [_whole(keys, blobs) for keys in pickled.buffers]
    return _Unpickler(io.BytesIO(_whole(pickled.chunks, blobs)), buffers, blobs, dialect).load()


def find_lost(value: Any, dialect: Dialect) -> dict[int, Lost]:
    """The smallest parts of a value that do not pickle, by identity.

    A library's object with a dead part, such as a client, is lost whole: never restored half alive.
    """
    lost: dict[int, Lost] = {}
    seen: set[int] = set()

    def visit(part: Any, depth: int = 0) -> None:
        if id(part) in seen or (error := _failure(part, dialect, lost)) is None:
            return
        seen.add(id(part))
        if depth >= DEEPEST_SEARCH and _is_too_deep(error):
            inside = []
        elif isinstance(part, dict):
            inside = [*part.values()]
        elif isinstance(part, (list, tuple, set, frozenset)):
            inside = [*part]
        else:
            inside = [*getattr(part, "__dict__", {}).values()] if dialect.owns(part) else []
        for item in inside:
            visit(item, depth + 1)
        if _failure(part, dialect, lost):
            lost[id(part)] = Lost(type(part).__name__)

    visit(value)
    return lost


def can_dump(value: Any, dialect: Dialect) -> bool:
    return _failure(value, dialect, {}) is None


def _failure(value: Any, dialect: Dialect, lost: dict[int, Lost]) -> Exception | None:
    try:
        _Pickler(io.BytesIO(), value, None, dialect, lost, lambda buffer: False).dump(value)
    except Exception as error:
        return error
    return None


def _is_too_deep(error: Exception) -> bool:
    """cloudpickle raises its own error from that one."""
    return isinstance(error, RecursionError) or isinstance(error.__cause__, RecursionError)


def _whole(chunks: list[str], blobs: Blobs) -> bytearray:
    found = blobs.fetch(chunks)
    return bytearray().join(found[key] for key in chunks)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(
        self,
        file: io.BytesIO,
        root: Any,
        blobs: Blobs | None,
        dialect: Dialect,
        lost: dict[int, Lost],
        in_band: Callable[[pickle.PickleBuffer], bool],
        moment: Moment | None = None,
    ) -> None:
        super().__init__(file, protocol=5, buffer_callback=in_band)
        self._root, self._blobs, self._dialect, self._lost = root, blobs, dialect, lost
        self._apart: dict[int, tuple[Any, tuple[Any, ...]]] = {}
        self._moment = None if is_large(root) else moment  # the arrays of a table stay with it
        self.inside: list[str] = []

    def persistent_id(self, value: Any) -> tuple[Any, ...] | None:
        kind = type(value)
        if kind is int or kind is float or value is None:
            return None
        if kind is str:
            return self._dialect.text(value)
        if kind is bytes:
            return ("secret bytes", *found) if (found := binary.split(value, is_exact=False)) else None
        if kind is bytearray or kind is pickle.PickleBuffer:
            return self._without_secrets(value)
        if kind is FixedBytes:
            return self._fixed(value)
        if kind is Lost or id(value) in self._lost:
            return ("lost", self._lost.get(id(value), value).lost_type)
        moment = self._moment if self._moment and is_large(value) and stands_alone(value) else None
        if moment and (data_summaries.is_frame(value) or moment.can_follow(value)):
            return self._set_apart(value)
        return self._dialect.reference(value)

    def _without_secrets(self, value: Any) -> tuple[Any, ...] | None:
        """Of a bytearray or an array's memory. Its size must stay, so no other value can take a secret's place."""
        if id(value) not in self._apart:
            memory = memoryview(value)
            data = memory.tobytes("A") if binary.may_hold_text(memory) else b""
            if not (found := binary.split(data, is_exact=True)):
                return None
            self._apart[id(value)] = value, ("secret memory", len(self._apart), memory.readonly, *found)
        return self._apart[id(value)][1]

    def _fixed(self, value: FixedBytes) -> tuple[Any, ...]:
        if self._blobs is None:
            return ("fixed",)
        if value.stored is None or value.stored[:2] != (self._blobs, SECRETS.version):
            if value.may_hold_text and (found := binary.split(value.data, is_exact=True)):
                return "fixed secret", *found
            is_stored = value.stored and value.stored[0] is self._blobs
            chunks = value.stored[2] if value.stored and is_stored else self._blobs.put_chunks(memoryview(value.data))
            value.stored = self._blobs, SECRETS.version, chunks
        self.inside += value.stored[2]
        return "fixed", value.may_hold_text, value.stored[2]

    def _set_apart(self, value: Any) -> tuple[Any, ...] | None:
        """A large value gets its own blobs, which stay the same while the values around it change."""
        if self._blobs is None:
            return None
        if id(value) not in self._apart:
            pickled = dump(value, self._blobs, self._dialect, self._lost, self._moment)
            self.inside += pickled.digests()
            self._apart[id(value)] = value, ("apart", len(self._apart), pickled.chunks, pickled.buffers)
        return self._apart[id(value)][1]

    def reducer_override(self, value: Any) -> Any:
        if tool_functions.is_stand_in(value):  # so that calling it is a call of its tool in a fork too
            return tool_functions.stand_in, tool_functions.parts_of(value)
        if (reduced := self._dialect.reduce(value)) is not NotImplemented:
            return reduced
        if isinstance(value, io.IOBase) and not isinstance(value, (io.StringIO, io.BytesIO)):
            raise pickle.PicklingError("cloudpickle would turn an open file into a copy of its text")
        if data_summaries.is_a(
            value, "smolagents.agent_types", "AgentImage"
        ):  # it is an empty picture that holds the real one
            return type(value), (value.to_raw(),)
        if isinstance(value, BaseException):
            return rebuild_error, (type(value), value.args), {**_native_fields(value), **vars(value)} or None
        if isinstance(value, (type, types.FunctionType)) and class_name(value):  # type: ignore[arg-type]
            return NotImplemented  # by name, even from a script's __main__, so a fork gets today's code
        if isinstance(value, type):
            track(value)
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and "skeleton" in reduced[0].__name__:
            # Without its random tracking id, an unchanged class pickles to the same bytes.
            return (reduced[0], (*reduced[1][:-2], None, reduced[1][-1]), *reduced[2:])
        return reduced


def track(kind: type) -> None:
    """Gives a class the id that cloudpickle would draw from `uuid4`, which a recorded test may have mocked."""
    tracker = cloudpickle.cloudpickle
    with tracker._DYNAMIC_CLASS_TRACKER_LOCK:
        key = tracker._DYNAMIC_CLASS_TRACKER_BY_CLASS.setdefault(kind, os.urandom(16).hex())
        tracker._DYNAMIC_CLASS_TRACKER_BY_ID[key] = kind


def _native_fields(error: BaseException) -> dict[str, Any]:
    """What a built-in error keeps outside its `__dict__`, such as the `filename` of an OSError."""
    kinds = [it for it in type(error).__mro__ if it in (OSError, UnicodeDecodeError, UnicodeEncodeError, ImportError)]
    names = [name for kind in kinds for name, it in vars(kind).items() if isinstance(it, types.MemberDescriptorType)]
    return {name: value for name in names if (value := getattr(error, name, None)) is not None}


def rebuild_error(kind: type[BaseException], args: tuple[Any, ...]) -> BaseException:
    """Skips `__init__`, whose arguments most exceptions do not keep. Pickles name this function."""
    try:
        error = kind.__new__(kind, *args)
    except TypeError:  # a native class that only its library can make
        return RuntimeError(f"{kind.__name__}: {args}")
    error.args = args
    return error


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, buffers: list[bytearray], blobs: Blobs, dialect: Dialect) -> None:
        super().__init__(file, buffers=buffers)
        self._blobs, self._dialect = blobs, dialect
        self._apart: dict[int, Any] = {}

    def find_class(self, module: str, name: str) -> Any:
        found = find_class(module, name)
        may_copy_class = local_classes.IN_USE and module.startswith("cloudpickle")
        return (local_classes.in_place_of(found) if may_copy_class else None) or found

    def persistent_load(self, reference: Any) -> Any:
        tag = reference[0]
        if tag == "secret":
            return RESTORER.join(reference[1])
        if tag == "secret bytes":
            return binary.join(*reference[1:])
        if tag == "secret memory":
            data = binary.join(*reference[3:])
            return data if reference[2] else self._apart.setdefault(reference[1], bytearray(data))
        if tag == "fixed":
            fixed = FixedBytes(_whole(reference[2], self._blobs), reference[1])
            fixed.stored = self._blobs, SECRETS.version, reference[2]
            return fixed
        if tag == "fixed secret":
            return FixedBytes(binary.join(*reference[1:]), True)
        if tag == "lost":
            return Lost(reference[1])
        if tag == "apart":
            if reference[1] not in self._apart:
                self._apart[reference[1]] = load(Pickled(*reference[2:]), self._blobs, self._dialect)
            return self._apart[reference[1]]
        return self._dialect.resolve(reference)
