"""A message and its parts, whichever library's form they came in."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlencode

from django.urls import reverse
from django.utils.safestring import SafeString

from debugger.showing.conversation import markdown
from debugger.showing.value_tree import Budget, Node
from forkpoint.text import one_line, plural, printable
from forkpoint.values.cells import TextStart
from forkpoint.values.stored_value import Value

MOST_FIELDS, MOST_PARTS = 64, 100
LONGEST_MARKDOWN, LONGEST_PLAIN = 20_000, 2000  # characters, until the rest is asked for
LONGEST_ARGUMENT, MOST_ARGUMENTS = 100, 6  # on a call's one line
AS_MARKDOWN = ("text", "thought", "reasoning")
_SAID = ("text", "plain", "code", "call", "image", "file", "data", "refusal")

Fields = dict[str, Value]


@dataclass(frozen=True)
class Subagent:
    name: str
    checkpoint: int  # its last


@dataclass
class Part:
    """`kind` is one of `_SAID`, or thought, reasoning, citation, error or note."""

    kind: str
    value: Value | None = None
    path: str | None = None  # in the state, if it can be edited
    label: str = ""
    url: str = ""
    excerpt: str | None = None  # what to show of the value, if not all
    call_id: str = ""
    tag: str = ""
    longest: int = LONGEST_PLAIN
    budget: Budget = field(default_factory=Budget)
    subagents: list[Subagent] = field(default_factory=list)

    @property
    def whole(self) -> str:
        return text_of(self.value) if self.excerpt is None else self.excerpt

    @property
    def text(self) -> str:
        return printable(self.whole[: self.longest])

    @property
    def html(self) -> SafeString:
        return markdown.highlighted(self.text, "python") if self.kind == "code" else markdown.rendered(self.text)

    @property
    def rest(self) -> str:
        """How much of the text is not shown."""
        if self.value and isinstance(start := self.value.scalar, TextStart):
            return f"more of {start.size / 1e6:.0f} MB"
        return plural(len(self.whole) - self.longest, "more character") if len(self.whole) > self.longest else ""

    @cached_property
    def node(self) -> Node | None:
        return Node(self.value, depth=2, budget=self.budget) if self.value else None

    @property
    def written(self) -> str:
        """The address of the value as it is stored."""
        return self.node.whole_link if self.node else ""

    @property
    def pointer(self) -> str:
        return json.dumps(self.path)

    @property
    def is_link(self) -> bool:
        return markdown.is_link(self.url)

    @property
    def download(self) -> str:
        return f"{reverse('attachment')}?{urlencode({'value': self.node.token})}" if self.node else ""

    @cached_property
    def arguments(self) -> str | None:
        """A call's arguments on one line, if they fit."""
        if self.value is None:
            return ""
        if self.value.kind == "scalar":
            return printable(self.whole) if len(self.whole) <= 2 * LONGEST_ARGUMENT else None
        given = self.value.entries(0, MOST_ARGUMENTS)
        is_short = all(it.kind == "scalar" and len(text_of(it)) <= LONGEST_ARGUMENT for _, it in given)
        if self.value.kind != "dict" or self.value.size > MOST_ARGUMENTS or not is_short:
            return None
        return printable(", ".join(f"{key}={json.dumps(it.scalar, ensure_ascii=False)}" for key, it in given))


@dataclass
class Message:
    """`role` is user, model, tool, system, or the word that the message has for itself."""

    role: str
    parts: list[Part]
    id: str = ""
    name: str = ""
    tag: str = ""
    answers: str = ""  # the id of a tool call
    index: int = 0  # of its item in the list. One step of a memory is several messages
    is_pending: bool = False  # an input or an action that is not in the list yet
    mark: str = ""  # what the checkpoint's step did to it: new, changed or edited
    call: Part | None = None  # that it answers
    subagents: list[Subagent] = field(default_factory=list)

    @cached_property
    def digest(self) -> str:
        """Of what it says, so it is the same before and after a reducer has converted it."""
        said = [(it.label, it.url, it.value and _content(it.value)) for it in self.parts if it.kind in _SAID]
        return digest_of([self.role, said])

    @property
    def key(self) -> str:
        return f"{self.index}-{self.digest}"

    @property
    def look(self) -> str:
        """Changes whenever its parts must be drawn anew."""
        parts = [(it.kind, it.path, it.tag, it.longest, it.subagents, it.value and it.value.text) for it in self.parts]
        return digest_of([self.key, self.name, self.tag, self.call and self.call.arguments, self.subagents, parts])

    @property
    def editable(self) -> list[Part]:
        return [it for it in self.parts if it.path]

    @property
    def has_markdown(self) -> bool:
        return any(it.kind in AS_MARKDOWN for it in self.parts)

    @property
    def has_failed(self) -> bool:
        return self.tag in ("failed", "rejected")

    @property
    def gist(self) -> str:
        return printable(one_line(" ".join(it.whole[:1000] for it in self.parts if it.kind in _SAID), 120))

    @property
    def is_long(self) -> bool:
        return sum(len(it.whole) + 80 * it.whole.count("\n") for it in self.parts) > 400

    def is_same(self, other: Message) -> bool:
        """Whether it has that message's id, or else its words."""
        return self.id == other.id if self.id and other.id else self.digest == other.digest

    def is_same_from(self, other: Message) -> bool:
        """Whether it is that message from another checkpoint. Without an id, it must also be in the same place."""
        return self.is_same(other) and (bool(self.id and other.id) or self.index == other.index)


def _content(value: Value) -> object:
    """The same however the value is wrapped."""
    if value.kind == "scalar":
        return value.scalar.digest if isinstance(value.scalar, TextStart) else value.scalar
    return [value.size, *((key, it.text) for key, it in value.entries(0, MOST_FIELDS))]


def digest_of(data: object) -> str:
    return hashlib.sha256(ascii(data).encode()).hexdigest()[:16]


def fields_of(value: Value | None) -> Fields:
    """Those of a dict or an object that are not null."""
    entries = value.entries(0, MOST_FIELDS) if value and value.kind in ("dict", "object") else []
    return {key: it for key, it in entries if it.cell is not None}


def items_of(value: Value | None) -> list[tuple[str, Value]]:
    return value.entries(0, MOST_PARTS) if value and value.kind == "list" else []


def is_text(value: Value | None) -> bool:
    return value is not None and isinstance(value.scalar, str)


def text_of(value: Value | None) -> str:
    return str(value.scalar) if value and is_text(value) else ""


def word(fields: Fields, *keys: str) -> str:
    """The first of these that is a text or an enum of one, cut to the length of a label."""
    found = (fields_of(fields[key]).get("value", fields[key]) for key in keys if key in fields)
    return printable(next(filter(None, map(text_of, found)), "")[:300])


def surplus(value: Value | None, noun: str) -> list[Part]:
    """A note for what `items_of` leaves out."""
    left = value.size - MOST_PARTS if value and value.kind == "list" else 0
    return [Part("note", label=f"The State tab has {plural(left, f'more {noun}')}.")] if left > 0 else []
