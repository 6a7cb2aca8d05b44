"""A stored value as a folding tree. Only what is on screen is read; the rest loads when it is opened."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import urlencode

from django.core import signing
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from forkpoint import pointers
from forkpoint.errors import NotFoundError
from forkpoint.text import plural, printable
from forkpoint.values.cells import Cells, TextStart
from forkpoint.values.stored_value import Value

PAGE, LAST_MESSAGES = 50, 10
LONGEST_TEXT, LONGEST_PART = 3000, 200_000  # characters at first, and for each click
CODE_KEYS = ("code_action", "source")
_STEP_FIELDS = {
    "ActionStep": ("model_output", "observations", "observations_images", "error"),
    "PlanningStep": ("plan",),
    "TaskStep": ("task", "task_images"),
}
_SIGNER = signing.Signer(salt="value")


@dataclass
class Budget:
    """How many more nodes one response may open by itself."""

    left: int = 250


@dataclass(frozen=True)
class Node:
    value: Value
    key: str = ""
    path: str | None = None  # where it is in the state, if it can be edited
    depth: int = 2  # how many levels below it start open
    is_code: bool = False
    is_plain: bool = False  # as fields, even if it is a message
    is_removable: bool = False
    is_whole: bool = False  # with as much of its text as a page can take
    offset: int = 0  # where that starts
    budget: Budget = field(default_factory=Budget)

    @cached_property
    def look(self) -> str:
        value = self.value
        if value.kind == "scalar":
            text = value.scalar
            return "scalar" if not isinstance(text, str) else "code" if self.is_code else "text"
        if value.kind == "lost":
            return "lost"
        keys = self._fields.keys() if value.kind != "list" and value.size < 40 else set[str]()
        if (
            value.kind == "object"
            and len(keys) == 1
            and not self.is_plain
            and keys & {"value", "repr", "name", "$unopened"}
        ):
            return "leaf" if next(iter(self._fields.values())).kind == "scalar" else "branch"
        if self.is_plain:
            return "branch"
        if value.type == "DataFrame" and "rows" in keys:
            return "table"
        if (
            value.kind == "object"
            and keys == {"size", "mode", "png"}
            and re.fullmatch(r"[A-Za-z0-9+/=]+", self._text_of("png"))
        ):
            return "image"
        if "page_content" in keys and self._fields["page_content"].kind == "scalar":
            return "document"
        return "card" if value.type in _STEP_FIELDS or ("content" in keys and self.role) else "branch"

    @cached_property
    def _fields(self) -> dict[str, Value]:
        return dict(self.value.entries())

    def _text_of(self, key: str) -> str:
        found = self._fields.get(key)
        found = found.get("value") if found and found.kind == "object" else found
        return found.scalar if found and isinstance(found.scalar, str) else ""

    @property
    def label(self) -> str:
        return printable(self.key)

    @property
    def pointer(self) -> str:
        """The path as JSON, so that any key survives the trip through a page."""
        return json.dumps(self.path)

    @cached_property
    def token(self) -> str:
        return _SIGNER.sign_object(self.value.cell, compress=True)

    @property
    def text(self) -> str:
        scalar = self.value.scalar
        return printable(scalar[self.offset : self._end]) if isinstance(scalar, str) else json.dumps(scalar)

    @property
    def _end(self) -> int:
        return self.offset + (LONGEST_PART if self.is_whole else LONGEST_TEXT)

    @property
    def cut(self) -> str:
        """How much is left."""
        if isinstance(text := self.value.scalar, TextStart):
            return f"more of {text.size / 1e6:.0f} MB"
        return plural(len(text) - self._end, "more character") if len(text) > self._end else ""

    @property
    def is_block(self) -> bool:
        return len(self.value.scalar) > 80 or "\n" in self.value.scalar

    @property
    def highlighted(self) -> SafeString:
        return mark_safe(highlight(self.text, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)))

    @property
    def only_field(self) -> Node:
        key, value = next(iter(self._fields.items()))
        return replace(
            self._child(key, value), key="", path=self._path_of(key) if key == "value" else None, is_removable=False
        )

    @property
    def summary(self) -> str:
        value = self.value
        if value.kind == "object":
            return value.type
        return (
            plural(value.size, "item" if value.kind == "list" else "key")
            if value.size
            else "[]"
            if value.kind == "list"
            else "{}"
        )

    @property
    def glimpse(self) -> str:
        """The first few scalars, for a branch that is closed."""
        entries = self.value.entries(0, 6)
        self.value.preload([value for _, value in entries])
        shown = [(key, _start_of(value.scalar) if value.kind == "scalar" else "…") for key, value in entries]
        return printable(", ".join(text if self.value.kind == "list" else f"{key}: {text}" for key, text in shown))

    @cached_property
    def is_open(self) -> bool:
        size = min(self.value.size, PAGE)
        wanted = self.depth > 0 and size <= self.budget.left and (self.depth > 1 or size <= 12 or self._is_conversation)
        self.budget.left -= size if wanted else 0
        return wanted

    @property
    def _is_conversation(self) -> bool:
        return self.value.kind == "list" and self._child(*self.value.entries(0, 1)[0]).look == "card"

    @cached_property
    def page(self) -> NodePage:
        """A long conversation opens on its end, and anything else on its start."""
        size = self.value.size
        start = size - LAST_MESSAGES if size > PAGE and self._is_conversation else 0
        page = self.between(start, size)
        return replace(page, earlier=self.link(start=0, stop=start) if start else "", skipped=start)

    def between(self, start: int, stop: int) -> NodePage:
        end = min(stop, start + PAGE, self.value.size)
        entries = self.value.entries(start, end) if start < end else []
        self.value.preload([value for _, value in entries])
        left = max(0, min(stop, self.value.size) - end)
        return NodePage(
            [self._child(key, value) for key, value in entries], self.link(start=end, stop=stop) if left else "", left
        )

    @property
    def role(self) -> str:
        if self.value.type in _STEP_FIELDS:
            return self.value.type.removesuffix("Step").lower()
        known = self._text_of("role") or self._text_of("type")
        is_message = self.value.type.endswith(("Message", "MessageChunk")) or known in (
            "user",
            "assistant",
            "system",
            "tool",
            "human",
            "ai",
        )
        return printable(known.removesuffix("MessageChunk").lower()) if is_message else ""

    @property
    def title(self) -> str:
        number = self._fields.get("step_number")
        return f"step {number.scalar}" if number else printable(self._text_of("name"))

    @property
    def principal(self) -> list[Node]:
        """The parts of a message or a memory step that are worth reading first."""
        if self.value.type in _STEP_FIELDS:
            keys = [key for key in _STEP_FIELDS[self.value.type] if _has_content(self._fields.get(key))]
            if self.value.type == "ActionStep":
                keys[:0] = (
                    ["tool_calls"]
                    if not self._text_of("code_action") and _has_content(self._fields.get("tool_calls"))
                    else []
                )
                keys += (
                    ["action_output"]
                    if self._fields["is_final_answer"].scalar and _has_content(self._fields["action_output"])
                    else []
                )
            return [
                replace(self._child(key, self._fields[key]), key=key if len(keys) > 1 else "", depth=3) for key in keys
            ]
        calls = self._fields.get("tool_calls")
        asked = [self._arguments(index, call) for index, call in calls.entries(0, PAGE)] if calls else []
        return [*self._content(), *asked]

    def _content(self) -> list[Node]:
        content = replace(self._child("content", self._fields["content"]), key="", is_removable=False)
        if content.value.kind != "list":
            return (
                [content]
                if _has_content(content.value) or (self.path and not _has_content(self._fields.get("tool_calls")))
                else []
            )
        blocks = content.between(0, PAGE).nodes if content.value.size <= PAGE else [content]
        texts = [(block, block.value.get("text") if block.value.size == 2 else None) for block in blocks]
        return [
            replace(block._child("text", text) if text else block, key="", depth=2, is_removable=False)
            for block, text in texts
        ]

    def _arguments(self, index: str, call: Value) -> Node:
        keys = ["function", "arguments"] if call.get("function") else ["args"]
        name, arguments = call.at(pointers.join([*keys[:-1], "name"])), call.at(pointers.join(keys))
        path = self._path_of("tool_calls", index, *(keys if arguments else []))
        return Node(arguments or call, f"calls {name.scalar if name else index}", path, 2, budget=self.budget)

    @property
    def document(self) -> dict[str, object]:
        score, metadata = (self._fields.get(key) for key in ("score", "metadata"))
        return {
            "text": replace(self._child("page_content", self._fields["page_content"]), key="", is_removable=False),
            "score": f"{score.scalar:.3g}" if score and isinstance(score.scalar, (int, float)) else "",
            "about": self._child("metadata", metadata).glimpse if metadata and metadata.kind == "dict" else "",
        }

    @property
    def as_fields(self) -> str:
        return replace(self, is_plain=True).link()

    @property
    def table(self) -> dict[str, object]:
        fields, rows = self._fields, self._child("rows", self._fields["rows"]).between(0, PAGE).nodes
        labels = [printable(label) for label in fields["index"].json()]
        shape = fields["shape"].json()
        return {
            "columns": [printable(name) for name in fields["columns"].json()],
            "rows": [
                (label, [replace(cell, key="", is_removable=False, depth=0) for cell in row.between(0, PAGE).nodes])
                for label, row in zip(labels, rows, strict=False)
            ],
            "shape": shape,
            "is_cut": [len(rows), fields["columns"].size] != shape,
        }

    @property
    def png(self) -> str:
        return self._text_of("png")

    @property
    def size(self) -> str:
        return " × ".join(map(str, self._fields["size"].json()))

    @property
    def whole_link(self) -> str:
        return self.link(whole=self._end if self.is_whole else 0)

    @property
    def earlier_link(self) -> str:
        return self.link(whole=max(0, self.offset - LONGEST_PART))

    def link(self, **options: int) -> str:
        flags = {name: 1 for name, is_set in (("code", self.is_code), ("plain", self.is_plain)) if is_set}
        return f"{reverse('parts')}?{urlencode({'value': self.token, 'path': self.pointer, **flags, **options})}"

    def _path_of(self, *keys: str) -> str | None:
        return None if self.path is None else self.path + pointers.join(keys)

    def _child(self, key: str, value: Value) -> Node:
        is_code = key in CODE_KEYS and self.value.type in ("ActionStep", "function")
        return Node(
            value,
            key,
            None if self.value.type == "function" else self._path_of(key),
            self.depth - 1,
            is_code,
            is_removable=self.value.kind != "object",
            budget=self.budget,
        )


@dataclass(frozen=True)
class NodePage:
    nodes: list[Node]
    later: str = ""
    left: int = 0
    earlier: str = ""
    skipped: int = 0


def from_token(token: str, cells: Cells) -> Value:
    try:
        return Value(_SIGNER.unsign_object(token), cells)
    except signing.BadSignature:
        raise NotFoundError("This link to a value is no longer good. Reload the page.") from None


def _start_of(scalar: object) -> str:
    return json.dumps(scalar[:40] if isinstance(scalar, str) else scalar, ensure_ascii=False)[:40]


def _has_content(value: Value | None) -> bool:
    return value is not None and (value.size > 0 or value.kind == "lost" or value.scalar not in (None, ""))
