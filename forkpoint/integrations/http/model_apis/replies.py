"""What the protocols share in reading and writing a reply."""

from __future__ import annotations

import contextlib
import json
import uuid
from abc import ABC, abstractmethod
from typing import Any

from forkpoint.integrations.http.model_apis.framing import EventSplitter
from forkpoint.integrations.http.model_apis.protocol import Reply
from forkpoint.store.calls import Tokens

Json = dict[str, Any]
_MOST = (1 << 31) - 1


class Reader(ABC):
    """Gathers a stream's events into the response that the server would have sent whole, and reads that."""

    def __init__(self, is_streamed: bool = False) -> None:
        self.head: Json = {}  # the response's own fields, such as its id. Empty until an event is of this protocol
        self.parts: dict[Any, Json] = {}  # its choices, blocks or items, by their index
        self._is_streamed = is_streamed
        self._splitter = EventSplitter()
        self._unread: list[bytes] = []
        self._error = ""

    @abstractmethod
    def add(self, event: Json) -> Any:
        """Takes an event or a whole response, and gives the text that it adds. It may raise on junk."""

    @abstractmethod
    def assemble(self, head: Json, parts: list[Json]) -> Json: ...

    @abstractmethod
    def read(self, response: Json) -> Reply: ...

    def feed(self, data: bytes) -> str:
        if self._is_streamed:
            return "".join(map(self._take, self._splitter.feed(data)))
        self._unread.append(data)  # nobody waits for its text, so the agent need not wait for its parsing
        return ""

    def reply(self) -> Reply | None:
        with contextlib.suppress(Exception):
            return self.read(response) if (response := self._response()) else None
        return None

    def error(self) -> str:
        self._catch_up()
        return self._error

    def response_of(self, original: bytes | None) -> Json:
        """The whole response in a body, or an empty one if it holds no reply."""
        self.feed(original or b"")
        return self._response() if self.reply() else {}

    def _response(self) -> Json:
        self._catch_up()
        return self.assemble(_joined(self.head), _joined(list(self.parts.values()))) if self.head else {}

    def _catch_up(self) -> None:
        unread, self._unread = b"".join(self._unread), []
        for event in (*self._splitter.feed(unread), self._splitter.unfinished()):
            self._take(event)

    def _take(self, event: Any) -> str:
        with contextlib.suppress(Exception):  # an event of any shape may come
            error = event.get("error") or at(event, "response", "error") or (event.get("type") == "error" and event)
            if error:
                self._error = text(error) or text(at(error, "message")) or json.dumps(error)
            return text(self.add(event))
        return ""


class _Pieces(list[str]):
    """A text that is still growing. Adding to a string in a dict would take quadratic time."""


def extend(target: Json, name: str, piece: Any) -> str:
    """Adds a piece to the text in a field, and gives it back."""
    if isinstance(piece, str):
        if not isinstance(target.get(name), _Pieces):
            target[name] = _Pieces([text(target.get(name))])
        target[name].append(piece)
    return text(piece)


def merge(target: Json, delta: Json, *growing: str) -> None:
    """Adds a delta. The `growing` texts and all lists get longer, and other values are replaced unless by nothing."""
    for name, value in delta.items():
        known = target.get(name)
        if name in growing and isinstance(value, str):
            extend(target, name, value)
        elif isinstance(value, dict):
            target[name] = known if isinstance(known, dict) else {}
            merge(target[name], value, *growing)
        elif isinstance(value, list) and type(known) is list:
            known += value
        elif value or known is None:
            target[name] = value


def _joined(value: Any) -> Any:
    if isinstance(value, list):
        return "".join(value) if isinstance(value, _Pieces) else [_joined(it) for it in value]
    return {name: _joined(it) for name, it in value.items()} if isinstance(value, dict) else value


def at(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def parse_arguments(written: Any) -> Any:
    """A tool call's arguments as JSON, or else as the model wrote them."""
    with contextlib.suppress(TypeError, ValueError, RecursionError):
        parsed = json.loads(written, parse_constant=int)  # `int` refuses NaN and Infinity, which are not JSON
        return written if isinstance(parsed, str) else parsed
    return written


def write_arguments(args: Any) -> str:
    return args if isinstance(args, str) else json.dumps(args, ensure_ascii=False)


def fresh_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex[:24]


def count(*values: Any) -> int:
    """The sum of those values that are counts, as far as a 32-bit column holds it."""
    return min(_MOST, sum(it for it in values if type(it) is int and 0 <= it <= _MOST))


def tokens(given: list[Any], made: list[Any], read: Any = 0, written: Any = 0, /, **details: Any) -> Tokens | None:
    """From the parts of the input and of the output. None if the server reported no part."""
    if not any(type(it) is int for it in given + made):
        return None
    counted = {name: count(it) for name, it in details.items() if count(it)}
    return Tokens(count(*given), count(*made), count(read), count(written), counted)


def usage_of(reply: Reply, *names: str) -> Json:
    """The reply's input, output and total tokens under these names. Clients expect them, so unknown ones are 0."""
    used = reply.tokens or Tokens(0, 0)
    counts = (used.input_tokens, used.output_tokens, used.input_tokens + used.output_tokens)
    return dict(zip(names, counts, strict=False))
