"""The value in filled fields. One that comes back as it was shown keeps its exact value and type."""

from __future__ import annotations

import contextlib
import json
import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from django.http import QueryDict

from debugger.showing.value_fields import ABSENT, ValueField
from forkpoint.errors import ForkpointError, InvalidError
from runs.actions.inputs import parse_json

_YES_OR_NO = re.compile(r"\W*(yes|no|true|false|y|n)\W*")


@dataclass(frozen=True)
class AmbiguousText:
    """Text that its writer may have meant as yes or no. To a program, the text "false" counts as true."""

    field: ValueField
    word: str
    is_settled: bool

    @property
    def consent(self) -> str:
        """What the form sends once the person has chosen text. It is good for this word only."""
        return f"{self.field.name} {self.word}"


@dataclass
class FieldReader:
    posted: QueryDict
    doubts: list[AmbiguousText] = field(default_factory=list)

    def read(self, it: ValueField) -> Any:
        if it.kind in ("kept", "mark"):
            return it.value
        if it.kind == "object":
            return {child.key: value for child in it.children if (value := self.read(child)) is not ABSENT}
        if it.kind not in ("list", "optional"):
            return self._leaf(it)
        items = [self.read(child) for child in it.children]
        if it.kind == "optional":
            return items[0] if items else None if it.is_required else it.value
        return items if items or it.is_set or (it.is_required and it.value is ABSENT) else it.value

    def _leaf(self, it: ValueField) -> Any:
        text = _lines(self.posted.get(it.name, it.text))
        if text == _lines(it.text):
            return _unset(it) if it.value is ABSENT else it.value
        if it.kind in ("text", "code"):
            self._notice(it, text)
            has_only_crlf = "\r\n" in it.text and "\n" not in it.text.replace("\r\n", "")
            return text.replace("\n", "\r\n") if has_only_crlf else text
        if not text.strip():
            return None if it.place and it.schema.is_nullable else _unset(it)
        if it.kind == "number":
            return _number(it, text.strip())
        if it.kind == "choice" and text not in dict(it.choices):
            raise refusal(it, f"{_name(it)} is not one of the choices.")
        try:
            return json.loads(text) if it.kind == "choice" else parse_json(text, _name(it))
        except ForkpointError as error:
            raise refusal(it, f"{error} Text needs double quotes.") from error

    def _notice(self, it: ValueField, text: str) -> None:
        is_surely_text = it.kind == "code" or (it.place and it.schema.types == {"string"})
        if not is_surely_text and (found := _YES_OR_NO.fullmatch(unicodedata.normalize("NFKC", text).casefold())):
            consent = AmbiguousText(it, found[1], False).consent
            self.doubts.append(AmbiguousText(it, found[1], consent in self.posted.getlist("as-text")))


def refusal(it: ValueField, words: str) -> InvalidError:
    error = InvalidError(words)
    error.path = it.name
    return error


def _unset(it: ValueField) -> Any:
    if not it.is_required:
        return ABSENT
    if it.key and it.schema.is_nullable:
        return None
    if it.kind == "choice":
        raise refusal(it, f"{it.place} is required. Choose one." if it.place else "No answer is chosen.")
    if it.key:
        raise refusal(it, f"{it.place} is required. Fill it in.")
    raise refusal(it, f"{it.place} is empty. Fill it in, or remove it." if it.place else f"{it.label} is empty.")


def _number(it: ValueField, text: str) -> int | float:
    value = None
    with contextlib.suppress(ForkpointError):
        value = parse_json(text, "")
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        example = "a whole number, such as 1200" if it.schema.is_whole_number else "a number, such as 1200 or 12.5"
        commas = " Leave out commas and spaces." if re.search(r"\d[,\s]+\d", text) else ""
        raise refusal(it, f"{_name(it)} must be {example}.{commas}")
    if abs(value) >= 2**53:  # not every integer is a float
        return value
    if it.schema.is_whole_number:
        return int(value) if value == int(value) else value
    return float(value) if isinstance(it.value, float) else value


def _name(it: ValueField) -> str:
    return it.place or it.label


def _lines(text: str) -> str:
    """A text box changes line ends."""
    return text.replace("\r\n", "\n").replace("\r", "\n")
