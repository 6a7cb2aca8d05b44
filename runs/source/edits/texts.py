"""A string that a file spells out, whatever the file's language."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

FIELD = "\ufdd0"  # stands for a part that is computed, such as an f-string's field. It is no character of any text


class Splice(NamedTuple):
    start: int
    end: int
    new: str


@dataclass(frozen=True)
class Text:
    value: str
    offsets: list[int]  # in the file, of each character of the value
    rewritten: Callable[[list[Splice]], str | None]  # the file with these changes to the value, if it can be spelt
    is_dedented: bool = False  # its indentation is taken off before it is used
    is_formatted: bool = False  # with `str.format`, so that a brace is written twice
    may_be_template: bool = True  # False where braces are known to need no more care


def spliced(text: str, splices: list[Splice]) -> str:
    for start, end, new in sorted(splices, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def line_end(source: str) -> str:
    return "\r\n" if source.partition("\n")[0].endswith("\r") else "\n"
