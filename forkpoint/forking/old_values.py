"""The values that an edit replaced, and what a copy of one would have to become."""

from __future__ import annotations

import ast
import contextlib
import difflib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from forkpoint.values.diff import ValueChange

SHORTEST_INSIDE = 3  # characters. A shorter value turns up in a longer text by chance
MOST_SOUGHT = 50  # inside each text
LONGEST_COMPARED = 5000  # characters. Comparing words is quadratic
_WORD = re.compile(r"\w+(?:[-.@/]\w+)*")


@dataclass(frozen=True)
class StaleCopy:
    old: Any  # the value that it still has
    updated: tuple[Any] | None  # the whole copy with the new value, unless the edit removed the old one


class OldValues:
    def __init__(self, changes: Iterable[ValueChange]) -> None:
        self._values: dict[Any, tuple[Any] | None] = {}
        self._words: dict[str, str] = {}  # replaced within a text
        for change in changes:
            if change.old and _is_telling(old := change.old.scalar):
                new = (change.new.json(),) if change.new else None
                if new != (old,) and not self._values.get(old):
                    self._values[old] = new
                if new and isinstance(old, str) and isinstance(new[0], str):
                    self._words.update(_replaced_words(old, new[0]))
        self._texts = {_text(old): _text(new[0]) for old, new in self._values.items() if new and _is_telling(new[0])}
        self._sought = [old for old in self._texts if len(old) >= SHORTEST_INSIDE][:MOST_SOUGHT]

    def __bool__(self) -> bool:
        return bool(self._values)

    def in_value(self, value: Any) -> StaleCopy | None:
        if not _is_telling(value):
            return None
        if value in self._values:
            return StaleCopy(value, self._values[value])
        if (new := self._texts.get(_text(value)) or self._words.get(_text(value))) is not None:
            return StaleCopy(value, (new if isinstance(value, str) else _number_if_one(new),))
        return self._in_text(value) if isinstance(value, str) else None

    def in_code(self, code: str) -> StaleCopy | None:
        """Only literals count: a variable has its new value already."""
        try:
            tree = ast.parse(code)
        except (SyntaxError, ValueError, RecursionError):
            return None
        lines, found = code.encode(errors="surrogatepass").splitlines(keepends=True), None
        for node, value in sorted(_literals(tree), key=lambda it: (it[0].lineno, it[0].col_offset), reverse=True):
            if (stale := self.in_value(value)) and stale.updated:
                first, last, found = node.lineno - 1, (node.end_lineno or node.lineno) - 1, stale
                written = repr(stale.updated[0]).encode()
                lines[first : last + 1] = [
                    lines[first][: node.col_offset] + written + lines[last][node.end_col_offset :]
                ]
        return found and StaleCopy(found.old, (b"".join(lines).decode(errors="surrogatepass"),))

    def _in_text(self, text: str) -> StaleCopy | None:
        if not (inside := sorted((old for old in self._sought if old in text), key=len)):
            return None
        pattern = rf"(?<!\w)(?<!\d[.,])(?:{'|'.join(map(re.escape, reversed(inside)))})(?!\w|[.,]\d)"
        if not (found := re.search(pattern, text)):
            return None
        return StaleCopy(found[0], (re.sub(pattern, lambda match: self._texts[match[0]], text),))


def _is_telling(value: Any) -> bool:
    """True, None and empty text are everywhere, so they say nothing about where a copy came from."""
    return isinstance(value, (str, int, float)) and not isinstance(value, bool) and value != ""


def _text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _number_if_one(text: str) -> Any:
    with contextlib.suppress(ValueError):
        if re.fullmatch(r"-?\d{1,30}(\.\d+)?", text):
            return json.loads(text)
    return text


def _replaced_words(old: str, new: str) -> dict[str, str]:
    if max(len(old), len(new)) > LONGEST_COMPARED:
        return {}
    before, after = _WORD.findall(old), _WORD.findall(new)
    blocks = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    replaced = {" ".join(before[a:b]): " ".join(after[c:d]) for tag, a, b, c, d in blocks if tag == "replace"}
    return {words: others for words, others in replaced.items() if words not in after}


def _literals(tree: ast.AST) -> Iterable[tuple[ast.expr, Any]]:
    """Those in an f-string are left out: before Python 3.12 they have no place of their own."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Constant):
            yield node, node.value
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) and isinstance(node.operand, ast.Constant):
            if isinstance(node.operand.value, (int, float)):
                yield node, -node.operand.value
        elif not isinstance(node, ast.JoinedStr):
            waiting.extend(ast.iter_child_nodes(node))
