"""What the text of an expression tells: which parts of its variables it names, and where it is wrong."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from forkpoint.errors import InvalidError, nearest
from forkpoint.expressions.cel_process import EXTRAS

_TOKEN = re.compile(
    r"""//[^\n]* | [bB]?[rR](?:'{3}.*?'{3}|"{3}.*?"{3}|'[^']*'|"[^"]*")
    | '{3}(?:\\.|[^\\])*?'{3} | "{3}(?:\\.|[^\\])*?"{3} | '(?:\\.|[^\\'])*' | "(?:\\.|[^\\"])*" | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_PLAIN_TEXT = re.compile(r"""(['"])([^'"\\]*)\1""")
_MACROS = ("all", "exists", "exists_one", "existsOne", "map", "filter")
_TYPES = ("int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type")
_TIMES = ("FullYear", "Month", "Date", "DayOfMonth", "DayOfWeek", "DayOfYear", "Hours", "Minutes", "Seconds")
_FUNCTIONS = (
    *("size", "contains", "startsWith", "endsWith", "matches", "has", "exists", "all", "filter", *EXTRAS),
    *("int", "uint", "double", "string", "bytes", "type", "dyn", "duration", "timestamp"),
    *(f"get{part}" for part in (*_TIMES, "Milliseconds")),
)
ITEM = "[]"


class ExpressionError(InvalidError):
    """`offset` is the character at fault, counted from 0."""

    def __init__(self, text: str, offset: int, reason: str) -> None:
        self.offset = min(offset, len(text))
        line, column = text.count("\n", 0, self.offset) + 1, self.offset - text.rfind("\n", 0, self.offset)
        place = f"line {line}, column {column}" if line > 1 else f"column {column}"
        super().__init__(f"The expression is wrong at {place}: {reason}")


@dataclass
class NeededParts:
    """How much of a value an expression can see: all of it, its size, or some of its keys."""

    is_whole: bool = False
    is_counted: bool = False
    keys: dict[str, NeededParts] = field(default_factory=dict)

    def names(self, key: str) -> bool:
        return key in self.keys or any(inner.names(key) for inner in self.keys.values())


def needs(text: str, names: Sequence[str]) -> NeededParts:
    """It may ask for too much, and never for too little."""
    words, root = ["", "", *(token[0] for token in _tokens(text)), "", "", ""], NeededParts()
    for start, word in enumerate(words):
        if word in names and words[start - 1] != ".":
            need, at = root.keys.setdefault(word, NeededParts()), start + 1
            while step := _selection(words[at : at + 3]):
                need, at = need.keys.setdefault(step[0], NeededParts()), at + step[1]
            is_argument = words[start - 2 : start] == ["size", "("] and words[at] == ")"
            if is_argument or words[at : at + 3] == [".", "size", "("]:
                need.is_counted = True
            else:
                need.is_whole = True
    return root


def opened(text: str) -> frozenset[str]:
    """The names of what the expression reads a `value` from: `colour` for `state.colour.value`.

    An item of the list `rows` is `rows[]`, and `[]` is an item of a list that the text does not name.
    """
    words = ["", "", "", *(token[0] for token in _tokens(text)), "", ""]

    def names(end: int) -> set[str]:
        """Of what the words before `end` give."""
        last = words[end - 1]
        if last == "]":
            if key := _selection(words[end - 3 : end]):
                return {key[0]}
            depths = itertools.accumulate((word == "]") - (word == "[") for word in reversed(words[:end]))
            return items(end - 1 - next((back for back, depth in enumerate(depths) if not depth), end - 1))
        if words[end - 2] == ".":
            return {last}
        loops = [at for at in range(3, end - 2) if words[at] in _MACROS and words[at + 1 : at + 3] == ["(", last]]
        return items(loops[-1] - 1) if loops else {last} if last.isidentifier() else {ITEM}

    def items(end: int) -> set[str]:
        return {name if name == ITEM else name + ITEM for name in names(end)} if end > 3 else {ITEM}

    reads = (at for at in range(4, len(words) - 2) if (_selection(words[at : at + 3]) or [""])[0] == "value")
    return frozenset(name for at in reads for name in names(at))


def syntax_error(text: str, message: str) -> ExpressionError:
    found = re.search(r"ERROR: <input>:(\d+):(\d+): (?:Syntax error: )?(.*)", message.replace(f"'{text}'", "", 1))
    if found is None:
        return ExpressionError(text, 0, "it cannot be read, or is nested too deeply.")
    offset = sum(len(line) + 1 for line in text.split("\n")[: max(0, int(found[1]) - 1)]) + max(0, int(found[2]) - 1)
    if "recursion" in found[3].lower():
        return ExpressionError(text, offset, "it is nested too deeply.")
    if not (token := _TOKEN.search(text, offset)):
        return ExpressionError(text, offset, "it ends too soon.")
    if not found[3].startswith(("mismatched", "extraneous", "token recognition", "no viable", "missing")):
        return ExpressionError(text, offset, f"{found[3][:200]}.")
    better = {"=": "==", "and": "&&", "or": "||", "&": "&&", "|": "||", "not": "!", "is": "=="}.get(token[0])
    hint = f" Write {better}." if better else " Close the quotation." if token[0] in "'\"" else ""
    return ExpressionError(text, offset, f"{token[0][:40]} is not expected there.{hint}")


def check_names(text: str, names: Sequence[str], variables: list[str], functions: list[str]) -> None:
    """The library would find a wrong name only on reaching it, and a search might never do so."""
    tokens = _tokens(text)
    words = ["", *(token[0] for token in tokens), ""]
    bound = {words[at + 2] for at, word in enumerate(words[:-2]) if word in _MACROS and words[at + 1] == "("}
    for token, before, after in zip(tokens, words, words[2:], strict=False):
        word = token[0]
        if after == "(" and word in functions and word.isidentifier() and word not in _FUNCTIONS:
            raise ExpressionError(text, token.start(), f"there is no function {word!r}. {nearest(word, _FUNCTIONS)}")
        if after != "(" and before != "." and word in variables and word not in (*names, *bound, *_TYPES):
            hint = nearest(word, [*names, "true", "false", "null"]) if word[0].isupper() else nearest(word, names)
            raise ExpressionError(text, token.start(), f"there is no variable {word!r}. {hint}")


def _tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith("//")]


def _selection(words: list[str]) -> tuple[str, int] | None:
    """The key that `.key` or `['key']` selects, and how many tokens that takes."""
    if words[0] == "." and words[1].isidentifier() and words[2] != "(":
        return words[1], 2
    if words[0] == "[" and words[2] == "]" and (literal := _PLAIN_TEXT.fullmatch(words[1])):
        return literal[2], 3
    return None
