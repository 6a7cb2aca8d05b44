"""Reads and rewrites the string literals of Python, and of JSON and TOML, which are spelt alike.

`tokenize` would not do: it knows only the f-strings of the Python that runs it, and no place inside a literal.
"""

from __future__ import annotations

import ast
import functools
import json
import re
import tomllib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from runs.source.edits.texts import FIELD, Splice, Text, line_end, spliced

_OPENER = r"""(?P<prefix>(?<!\w)(?i:r[bft]|[bft]r|[rbftu]))?(?P<quote>\"{3}|'{3}|["'])"""
_TOKEN = re.compile(rf"#[^\r\n]*|(?P<open>[(\[{{])|(?P<close>[)\]}}])|{_OPENER}")
_IN_A_FIELD = re.compile(rf"(?P<open>\{{)|(?P<close>\}})|{_OPENER}")
_ESCAPE = re.compile(r"""\\(\r?\n|[\\'"/abfnrtv]|[0-7]{1,3}|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|N\{[^}]+\})""")
_ONLY_COMMENTS = re.compile(r"\ufeff?(?:\s|#[^\n]*\n)*")
_BETWEEN = re.compile(r"(?:[\s+]|\\\r?\n|#[^\r\n]*+)*+")
_BEFORE = re.compile(r"\b(?:(\w+)(?:: ?\w+)? *= *)?(?:(?:\w+\.)*(\w*)\(\s*)?\Z")  # a variable, and a function
_SPELT = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_PARSERS: dict[str, Callable[[str], object]] = {
    "python": lambda source: ast.parse(source.encode(errors="replace")),
    "json": lambda source: json.loads(source.removeprefix("\ufeff")),
    "toml": tomllib.loads,
}


class _Letter(NamedTuple):
    value: str
    start: int
    end: int
    piece: _Piece


@dataclass(eq=False)
class _Piece:
    """One pair of quotes."""

    start: int
    prefix: str
    quote: str
    is_raw: bool
    end: int = 0
    letters: list[_Letter] = field(default_factory=list)

    @property
    def has_fields(self) -> bool:
        return bool({"f", "t"} & set(self.prefix.lower()))


def texts_in(source: str, language: str) -> Iterator[Text]:
    """Literals that stand side by side, or are joined with a plus, are one text."""
    dedented = set(re.findall(r"(?:dedent|cleandoc)\(\s*(\w+)", source))
    formatted = {*re.findall(r"\b(\w+)\.format", source), *re.findall(r"from_template\(\s*(\w+)", source)}
    for at, (pieces, is_statement) in enumerate(_groups(source, language)):
        if not (letters := _letters(source, pieces)) or "b" in pieces[0].prefix.lower():
            continue
        start, end = pieces[0].start, pieces[-1].end
        if not at and language == "python" and _ONLY_COMMENTS.fullmatch(source, 0, start) and "__doc__" not in source:
            continue  # the module's docstring may tell of a prompt, and is none
        told = _BEFORE.search(source[max(0, start - 100) : start])
        name, function = told.groups() if told else (None, None)
        is_formatted = re.match(r"[\s)]*(\.strip\(\))?\.format", source[end : end + 80]) or name in formatted
        yield Text(
            "".join(it.value for it in letters),
            [it.start for it in letters],
            functools.partial(_rewritten, source, language, at, letters),
            is_dedented=is_statement or name in dedented or function in ("dedent", "cleandoc"),
            is_formatted=bool(is_formatted) or function == "from_template",
            may_be_template=not any(it.has_fields for it in pieces),
        )


def _groups(source: str, language: str) -> list[tuple[list[_Piece], bool]]:
    """Each with whether it is a statement of its own, as a docstring is."""
    groups: list[tuple[list[_Piece], bool]] = []
    at = depth = 0
    while token := _TOKEN.search(source, at):
        at, depth = token.end(), depth + bool(token["open"]) - bool(token["close"])
        if token["quote"]:
            piece, last = _piece(source, token, language), groups[-1][0][-1].end if groups else -1
            starts_line = not depth and not source[source.rfind("\n", 0, piece.start) + 1 : piece.start].strip()
            is_statement = starts_line and not source[max(0, last) : piece.start].rstrip().endswith("\\")
            if groups and language == "python" and not is_statement and _BETWEEN.fullmatch(source, last, piece.start):
                groups[-1][0].append(piece)
            else:
                groups.append(([piece], is_statement))
            at = piece.end
    return groups


def _piece(source: str, opener: re.Match[str], language: str) -> _Piece:
    prefix, quote, at = opener["prefix"] or "", opener["quote"], opener.end()
    is_toml_raw = language == "toml" and quote[0] == "'"
    piece = _Piece(opener.start(), prefix, quote, "r" in prefix.lower() or is_toml_raw)
    has_fields = piece.has_fields
    while at < len(source) and not source.startswith(quote, at) and (len(quote) == 3 or source[at] != "\n"):
        value, end = source[at], at + 1
        if value == "\\" and not piece.is_raw and (escape := _ESCAPE.match(source, at)):
            value, end = _unescaped(escape[0], language), escape.end()
        elif value == "\\" and not is_toml_raw and source[end : end + 1] in ("\\", quote[0]):
            piece.letters.append(_Letter(value, at, end, piece))  # and what follows it ends nothing
            value, at, end = source[end], end, end + 1
        elif source.startswith("\r\n", at):
            value, end = "\n", at + 2
        elif has_fields and value in "{}":
            value, end = (value, at + 2) if source.startswith(value * 2, at) else (FIELD, _end_of_field(source, at))
        piece.letters += [_Letter(it, at, end, piece) for it in value]
        at = end
    piece.end = at + len(quote)
    return piece


def _end_of_field(source: str, start: int) -> int:
    at, depth = start, 0
    while token := _IN_A_FIELD.search(source, at):
        at = _piece(source, token, "python").end if token["quote"] else token.end()
        if (depth := depth + bool(token["open"]) - bool(token["close"])) <= 0:
            return at
    return start + 1


@functools.lru_cache(maxsize=1024)
def _unescaped(escape: str, language: str) -> str:
    if escape == "\\/":
        return "/" if language == "json" else escape
    try:
        with warnings.catch_warnings(action="ignore"):
            return str(ast.literal_eval(f'"{escape}"'))
    except SyntaxError:
        return escape


def _letters(source: str, pieces: list[_Piece]) -> list[_Letter]:
    """What a plus adds before or after them counts as a field."""
    first, last = pieces[0], pieces[-1]
    is_added = source[max(0, first.start - 80) : first.start].rstrip().endswith("+")
    before = [_Letter(FIELD, first.start, first.start, first)] * is_added
    after = [_Letter(FIELD, last.end, last.end, last)] * source[last.end : last.end + 80].lstrip().startswith("+")
    return [*before, *(it for piece in pieces for it in piece.letters), *after]


def _rewritten(source: str, language: str, group: int, letters: list[_Letter], splices: list[Splice]) -> str | None:
    """It changes as little as it can, and reads the result back. Failing that, it spells the literals anew."""
    wanted = spliced("".join(it.value for it in letters), splices)
    for write in (_in_place, _anew):
        changed = spliced(source, list(write(source, letters, splices)))
        pieces = next((it for it, _ in _groups(changed, language)[group:]), None)
        is_right = pieces and "".join(it.value for it in _letters(changed, pieces)) == wanted
        if is_right and (_parses(changed, language) or not _parses(source, language)):
            return changed
    return None


def _in_place(source: str, letters: list[_Letter], splices: list[Splice]) -> Iterator[Splice]:
    for start, end, new in splices:
        gone = letters[start:end]
        if not gone:
            is_after = start > 0 and letters[start - 1].end > letters[start - 1].start
            beside = letters[start - 1] if is_after else letters[start]
            at = beside.end if is_after else beside.start
            yield Splice(at, at, _spelt(new, beside.piece, line_end(source)))
            continue
        first, last = gone[0].piece, gone[-1].piece
        parts = [[it for it in gone if it.piece is piece] for piece in dict.fromkeys(it.piece for it in gone)]
        if (first.prefix, first.quote) == (last.prefix, last.quote) and "#" not in source[first.end : last.start]:
            parts = [gone]  # they become one literal
        for part in parts:
            yield Splice(part[0].start, part[-1].end, _spelt(new, first, line_end(source)) if part is parts[0] else "")


def _anew(source: str, letters: list[_Letter], splices: list[Splice]) -> Iterator[Splice]:
    """With no raw string, and with every quote escaped."""
    values, touched = [it.value for it in letters], set[_Piece]()
    for start, end, new in splices:
        at = min(start, len(letters) - 1)
        touched |= {it.piece for it in letters[at : max(end, at + 1)]}
        values[start:end] = [""] * (end - start)
        values[at] = new + values[at] if at == start else values[at] + new
    for piece in touched:
        plain = _Piece(0, re.sub("[rR]", "", piece.prefix), '"' * len(piece.quote), False)
        own = ((it, value) for it, value in zip(letters, values, strict=True) if it.piece is piece)
        body = "".join(
            _spelt(value, plain, line_end(source), '"').replace(FIELD, source[it.start : it.end]) for it, value in own
        )
        yield Splice(piece.start, piece.end, f"{plain.prefix}{plain.quote}{body}{plain.quote}")


def _spelt(text: str, piece: _Piece, newline: str, escaped: str = "") -> str:
    is_long = len(piece.quote) == 3
    escaped += "" if is_long else piece.quote

    def spell(letter: str) -> str:
        if letter == "\n" and is_long:
            return newline
        if letter in "{}" and piece.has_fields:
            return letter * 2
        if piece.is_raw or letter == FIELD:
            return letter
        if letter in _SPELT or letter in escaped:
            return _SPELT.get(letter, f"\\{letter}")
        return letter if letter.isprintable() or ord(letter) > 0xFFFF else f"\\u{ord(letter):04x}"

    return "".join(map(spell, text))


def _parses(source: str, language: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            _PARSERS[language](source)
    except (MemoryError, RecursionError, SyntaxError, ValueError):
        return False
    return True
