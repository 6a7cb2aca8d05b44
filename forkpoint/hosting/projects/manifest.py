"""Reads a `langgraph.json`."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forkpoint.errors import LoadError
from forkpoint.hosting.projects.files import read_text
from forkpoint.text import printable

NAME = "langgraph.json"
_OTHER_LANGUAGES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx", ".jsx")
# The keys that have an effect here. True stands for all that is below a key, and "*" for any name.
_USED = {
    "$schema": True,
    "dependencies": True,
    "env": True,
    "graphs": {"*": {"path": True, "description": True}},
    "store": {"index": {"embed": True, "dims": True, "fields": True}},
}
_STRING = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
_WINDOWS_PATH = re.compile(r"\.{1,2}\\[^\\]|.*\\[^\\]*\.py:|.*\\\.env")


@dataclass(frozen=True)
class GraphEntry:
    name: str
    place: str
    about: str


@dataclass(frozen=True)
class Manifest:
    folder: Path
    graphs: list[GraphEntry]
    skipped: list[str]
    dependencies: list[Path]
    env: Path | dict[str, str] | None
    store_index: dict[str, Any] | None
    ignored: list[str]


def read(path: Path) -> Manifest:
    data = _parse(path)
    graphs = data.get("graphs") if isinstance(data, dict) else None
    if not isinstance(graphs, dict) or not graphs:
        raise LoadError(f'{path} names no graphs. Add some, as in "graphs": {{"agent": "./agent.py:graph"}}.')
    entries = [_entry(path, name, value) for name, value in graphs.items()]
    python = [
        entry
        for entry in entries
        if not entry.place.rpartition(":")[0].endswith(_OTHER_LANGUAGES) and not entry.place.endswith(_OTHER_LANGUAGES)
    ]
    listed = data.get("dependencies") if isinstance(data.get("dependencies"), list) else []
    folders = [_beside(path, item) for item in listed if isinstance(item, str) and item.strip().startswith(".")]
    skipped = [entry.name for entry in entries if entry not in python]
    env, index = _env(path, data.get("env")), _store_index(path, data.get("store"))
    return Manifest(path.parent, python, skipped, folders, env, index, list(_ignored(data, _USED)))


def slashed(path: str) -> str:
    return path.strip().replace("\\", "/")


def _beside(path: Path, name: str) -> Path:
    """Unlike `Path.resolve`, it leaves a loop of links for whatever opens the file to report."""
    return Path(os.path.realpath(path.parent / slashed(_usable(path, name))))


def _usable(path: Path, text: str) -> str:
    if printable(text) != text:
        raise LoadError(f"{path}: {text[:200]!r} has a character that no path or variable can hold. Remove it.")
    return text


def _parse(path: Path) -> Any:
    def no_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found and found[key] != value:
                lines = [
                    str(at)
                    for at, line in enumerate(text.split("\n"), 1)
                    if json.dumps(key, ensure_ascii=False) in line
                ]
                raise LoadError(
                    f"{path}, lines {' and '.join(lines[-2:])}: {key!r} is given twice. Remove or rename one."
                )
            found[key] = value
        return found

    def as_typed(string: re.Match[str]) -> str:
        """In ".\\new\\agent.py:graph", typed with single backslashes, JSON would see a line break."""
        return (
            '"' + re.sub(r"\\+", "/", string[1]) + '"'
            if _WINDOWS_PATH.match(string[1]) and '\\"' not in string[1] and "\\u" not in string[1]
            else string[0]
        )

    text = _STRING.sub(as_typed, read_text(path))
    try:
        return json.loads(text, object_pairs_hook=no_twins)
    except json.JSONDecodeError as error:
        raise LoadError(f"{path}, line {error.lineno}, column {error.colno}: {_cause(error)}") from error
    except ValueError:
        raise LoadError(f"{path} has a number that is too long to read.") from None
    except RecursionError:
        raise LoadError(f"{path} is nested too deep to read.") from None


def _cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].lstrip()
    if not before and not after:
        return "the file is empty."
    if after.startswith("```"):
        return "this is a Markdown fence, not JSON. Remove it."
    if after.startswith(("//", "/*", "#")):
        return "JSON has no comments. Remove this one."
    if after.startswith(",") or (before.endswith(",") and after.startswith(("}", "]"))):
        return "JSON allows no comma after the last item. Remove it."
    if after.startswith(("'", "“", "”")):
        return 'JSON needs plain double quotes (") around text.'
    return f"this is not valid JSON ({error.msg})."


def _entry(path: Path, name: str, value: Any) -> GraphEntry:
    place = value.get("path") if isinstance(value, dict) else value
    if not isinstance(place, str) or not place.strip():
        raise LoadError(f'{path}: the graph {name!r} needs a path, as in "./agent.py:graph".')
    about = value.get("description") if isinstance(value, dict) else None
    return GraphEntry(name, slashed(_usable(path, place)), printable(about) if isinstance(about, str) else "")


def _ignored(data: Any, used: dict[str, Any], above: str = "") -> Iterator[str]:
    for key, value in data.items() if isinstance(data, dict) else ():
        below = used.get(key, used.get("*"))
        if below is None:
            yield printable(above + key)
        elif below is not True:
            yield from _ignored(value, below, f"{above}{key}.")


def _store_index(path: Path, store: Any) -> dict[str, Any] | None:
    example = '"store": {"index": {"embed": "openai:text-embedding-3-small", "dims": 1536}}'
    index = store.get("index") if isinstance(store, dict) else store
    if not index:
        return None
    embed = index.get("embed") if isinstance(store, dict) and isinstance(index, dict) else None
    if not isinstance(embed, str) or not embed.strip():
        raise LoadError(f'{path}: store.index.embed names a model or a "./file.py:function", as in {example}.')
    fields = index.get("fields")
    if fields is not None and not (isinstance(fields, list) and all(isinstance(it, str) for it in fields)):
        raise LoadError(f'{path}: store.index.fields is a list of field names, as in ["text"].')
    dims = index.get("dims")
    return {
        "embed": slashed(_usable(path, embed)),
        "dims": dims if isinstance(dims, int) else None,
        "fields": fields and [_usable(path, name) for name in fields],
    }


def _env(path: Path, value: Any) -> Path | dict[str, str] | None:
    if isinstance(value, dict):
        for name in (name for name in value if not name or "=" in name):
            raise LoadError(f'{path}: {name!r} in "env" is not the name of a variable.')
        return {
            _usable(path, name): _usable(path, item) if isinstance(item, str) else json.dumps(item)
            for name, item in value.items()
            if item is not None
        }
    if value is not None and not isinstance(value, str):
        raise LoadError(f'{path}: "env" is the path of a file, or an object of variables.')
    return _beside(path, value) if value else None
