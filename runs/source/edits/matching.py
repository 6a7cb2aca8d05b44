"""Finds a prompt's words in a text of the source, which the program may have dedented, rewrapped or filled in."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from runs.source.edits.texts import FIELD, Splice, Text, spliced

LEAST_BESIDE_A_FIELD = 12  # characters that must agree, where the rest of the words may have come from a field
_AROUND_A_FIELD = "The text is filled in here at run time, so only the words around the change were matched."
_BRACES = "If this is a template, check the braces of the new text."


@dataclass(frozen=True)
class Match:
    start: int  # in the text's value
    splices: list[Splice]  # none if the change cannot be made
    note: str = ""


@dataclass(frozen=True)
class _Reading:
    """What a program may make of a text."""

    text: str
    starts: list[int]  # in the value, of each character and of the end
    spelt: Callable[[str], str]


Reader = Callable[[str], _Reading]


def find(text: Text, old: str, new: str, is_exact: bool) -> Match | None:
    """Of every place in the text. Unless `is_exact`, the ends of `old` may run into parts that are filled in."""
    head, tail = _common(old, new)
    for read in _readers(text):
        reading = read(text.value)
        starts = _exact(reading.text, old, new) if is_exact else _beside_fields(reading.text, old, head, tail)
        if not starts:
            continue
        core = new[head : len(new) - tail]
        changes = [Splice(it + head, it + len(old) - tail, core) for it in starts]
        tries = [changes, *([[Splice(it, it + len(old), new) for it in starts]] if is_exact else [])]
        wanted = spliced(reading.text, changes)
        in_value = ([Splice(reading.starts[a], reading.starts[b], reading.spelt(c)) for a, b, c in it] for it in tries)
        right = (it for it in in_value if _is_same(read, read(spliced(text.value, it)).text, wanted))
        has_braces = (
            text.may_be_template and read not in (_formatted, _dedented_and_formatted) and re.search("[{}]", core)
        )
        notes = ["" if is_exact else _AROUND_A_FIELD, _BRACES if has_braces and "{" in text.value else ""]
        return Match(
            reading.starts[max(0, starts[0] + head * (not is_exact))], next(right, []), " ".join(notes).strip()
        )
    return None


def _readers(text: Text) -> Iterator[Reader]:
    if text.is_formatted:
        yield _dedented_and_formatted if text.is_dedented else _formatted
    if text.is_dedented:
        yield _dedented
    yield _plain
    if "\n" in text.value:
        yield from (_dedented, _rewrapped)
    if text.may_be_template and "{{" in text.value:
        yield from (_formatted, _dedented_and_formatted)


def _plain(value: str) -> _Reading:
    return _Reading(value, list(range(len(value) + 1)), str)


def _dedented(value: str) -> _Reading:
    margin = _margin(value)
    return _read(value, rf"\n(?:[ \t]*(?=\n|\Z)|{margin})", "\n", lambda it: re.sub(r"\n(?!\n)", f"\n{margin}", it))


def _rewrapped(value: str) -> _Reading:
    """As the lines of a docstring's paragraph are joined."""
    return _read(value, r"\s*\n\s*", " ", _dedented(value).spelt)


def _formatted(value: str) -> _Reading:
    return _read(value, r"\{\{|\}\}|\{[^{}]*\}", "", lambda it: re.sub("[{}]", r"\g<0>\g<0>", it))


def _dedented_and_formatted(value: str) -> _Reading:
    first = _dedented(value)
    second = _formatted(first.text)
    return _Reading(second.text, [first.starts[it] for it in second.starts], lambda it: first.spelt(second.spelt(it)))


def _read(value: str, pattern: str, letter: str, spelt: Callable[[str], str]) -> _Reading:
    """Each match of the pattern reads as one letter. With none given, it is a doubled brace or a field."""
    parts = list(re.finditer(rf"(?s)({pattern})|.", value))
    read = (it[0] if it[1] is None else letter or (it[0][0] if it[0] in ("{{", "}}") else FIELD) for it in parts)
    return _Reading("".join(read), [*(it.start() for it in parts), len(value)], spelt)


def _margin(value: str) -> str:
    """A docstring of one line has none to go by."""
    return _same_start(*re.findall(r"\n([ \t]*)\S", value) or re.findall(r"\n([ \t]*)\Z", value))


def _is_same(read: Reader, got: str, wanted: str) -> bool:
    return got.split() == wanted.split() if read is _rewrapped else got == wanted


def _same_start(*texts: str) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071  # letter by letter is what is wanted


def _common(old: str, new: str) -> tuple[int, int]:
    head = len(_same_start(old, new))
    return head, len(_same_start(old[head:][::-1], new[head:][::-1]))


def _exact(text: str, old: str, new: str) -> list[int]:
    """Less where the new text, which may hold the old, stands already."""
    done = [it.span() for it in re.finditer(re.escape(new), text)] if old in new else []
    starts = (it.start() for it in re.finditer(re.escape(old), text))
    return [it for it in starts if not any(start <= it < end for start, end in done)]


def _beside_fields(text: str, old: str, head: int, tail: int) -> list[int]:
    """Where `old` would start, if the part that changes is all in the text, and the rest agrees up to a field."""
    if not re.search(f"[{FIELD}{{]", text):
        return []
    before, core, after = old[:head], old[head : len(old) - tail], old[len(old) - tail :]
    found = []
    for at in (it.start() for it in re.finditer(f"(?={re.escape(core or after[:1] or '')})", text)):
        end = at + len(core)
        left = len(_same_start(before[::-1], text[max(0, at - head) : at][::-1]))
        right = len(_same_start(after, text[end : end + tail]))
        meets_left = left == head or (at > left and text[at - left - 1] in (FIELD, "}"))
        meets_right = right == tail or text[end + right : end + right + 1] in (FIELD, "{")
        is_partial = (left, right) != (head, tail)
        if meets_left and meets_right and is_partial and left + len(core) + right >= LEAST_BESIDE_A_FIELD:
            found.append(at - head)
    return found if len(found) == 1 else []
