"""Finds the places in DuckDB's SQL where a path stands. A write that it misses is stopped by the barrier."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Verb = Literal["read", "write", "attach", "attach to read"]
_MAY_HAVE_PATHS = re.compile(r"copy|attach|export|import|from|describe|summarize|pivot", re.IGNORECASE)
_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*(?:''[^']*)*'|"[^"]*(?:""[^"]*)*"|\$(\w*)\$.*?\$\1\$"""
    r"""|\$\w+|\?\d*|\w+(?:\.\w+)*|\S""",
    re.DOTALL,
)
_READER = re.compile(r"read_\w+|(?:parquet|delta|iceberg)_\w+|glob|sniff_csv|st_read")
_FILE_NAME = re.compile(r".+\.(?:csv|tsv|parquet|json|jsonl|ndjson|xlsx)(?:\.gz|\.zst)?", re.IGNORECASE)
_ENDS_FROM = frozenset({"select", "where", "group", "order", "having", "qualify", "window", "limit", "values", "set"})
_BEFORE_A_TABLE = ("join", "describe", "summarize", "pivot", "unpivot")
_BEFORE_A_DATABASE = frozenset({"attach", "or", "replace", "database", "if", "not", "exists"})


@dataclass(frozen=True)
class SqlPath:
    verb: Verb
    start: int
    end: int
    text: str = ""
    parameter: int | str | None = None  # its place or its name, if the path is passed as one


def paths_in(sql: str) -> Iterator[SqlPath]:
    asked = 0
    for tokens in _statements(sql) if _MAY_HAVE_PATHS.search(sql) else ():
        words = [it[0].lower() for it in tokens]
        for token, verb in zip(tokens, _verbs(words), strict=True):
            text, asked = token[0], asked + (token[0] == "?")
            if verb and text[0] in "'\"":
                yield SqlPath(verb, *token.span(), text[1:-1].replace(text[0] * 2, text[0]))
            elif verb and re.fullmatch(r"\?\d*|\$\w+", text):
                name = text[1:] or str(asked)
                yield SqlPath(verb, *token.span(), parameter=int(name) - 1 if name.isdigit() else name)
            elif verb and _FILE_NAME.fullmatch(text):
                yield SqlPath(verb, *token.span(), text)


def _statements(sql: str) -> list[list[re.Match[str]]]:
    found: list[list[re.Match[str]]] = [[]]
    for token in _TOKEN.finditer(sql):
        if token[0] == ";":
            found.append([])
        elif not token[0].startswith(("--", "/*")):
            found[-1].append(token)
    return found


def _verbs(words: list[str]) -> Iterator[Verb | None]:
    """For each word of a statement, what would be done to a path there."""
    inside = [""]  # for each open bracket: "from", "reader", "paths" or nothing
    for at, word in enumerate(words):
        last, following = words[at - 1] if at else "", words[at + 1] if at + 1 < len(words) else ""
        if following in ("|", "(", ".") and not (words[0] in ("copy", "attach", "export") and following == "("):
            yield None  # it is only a part of something
        elif words[0] == "attach":
            yield _attachment(words) if at and _BEFORE_A_DATABASE.issuperset(words[:at]) else None
        elif words[0] in ("export", "import") and at:
            is_path = at == 4 if words[3:4] == ["to"] else at == 2
            yield ("write" if words[0] == "export" else "read") if is_path else None
        elif words[0] == "copy" and len(inside) == 1:
            yield None if "database" in words[:3] else "write" if last == "to" else "read" if last == "from" else None
        elif inside[-1] in ("reader", "paths"):
            yield "read" if last in ("(", "[") or (last == "," and inside[-1] == "paths") else None
        else:
            is_table = last in _BEFORE_A_TABLE or (inside[-1] == "from" and last in ("from", ","))
            yield "read" if is_table and _FILE_NAME.fullmatch(word.strip("'\"")) else None
        if word in ("(", "[", "{"):
            is_list = word == "[" and last == "(" and inside[-1] == "reader"
            inside.append("paths" if is_list else "reader" if word == "(" and _READER.fullmatch(last) else "")
        elif word in (")", "]", "}") and len(inside) > 1:
            inside.pop()
        elif (word == "from" and last != "distinct") or word in _ENDS_FROM:
            inside[-1] = "from" if word == "from" else ""


def _attachment(words: list[str]) -> Verb | None:
    """With another type, such as postgres, the text is an address."""

    def option(name: str) -> str:
        return words[words.index(name) + 1].strip("'") if name in words[:-1] else ""

    if option("type") not in ("", "duckdb", "sqlite") or any(re.match(r"'\w+:", it) for it in words):
        return None
    return "attach to read" if option("read_only") not in ("", "false", "0") else "attach"
