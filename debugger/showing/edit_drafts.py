"""From what was typed into a page's editors to a JSON Patch, and its effect back to the page.

The text is parsed here, since a browser would round a large integer.
"""

from __future__ import annotations

import difflib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from forkpoint import pointers
from forkpoint.errors import ForkpointError, InvalidError
from runs.actions.inputs import parse_json

MOST_LINES = 40


def read(posted: str) -> tuple[int | None, list[dict[str, Any]]]:
    """The call whose result is edited, if any, and the patch. A path in a result begins with `#` and the call's id."""
    call, drafts = parse(posted)
    with errors_in_place(call):
        return call, _as_patch(drafts)


def parse(posted: str) -> tuple[int | None, list[dict[str, str]]]:
    """The same call, and the drafts in the page's order, with paths that start in the state or the result."""
    drafts = parse_json(posted or "[]", "The list of edits")
    if not isinstance(drafts, list) or not all(map(_is_draft, drafts)):
        raise InvalidError("The list of edits is not as the page makes it. Reload the page.")
    places = [re.fullmatch(r"(?:#([0-9]{1,18}))?(.*)", draft["path"], re.DOTALL) for draft in drafts]
    calls = {place[1] for place in places if place}
    if len(calls) > 1:
        raise InvalidError(
            "A fork edits the state, or the result of one call. Undo the other edits, and make them in the fork."
        )
    call = next((int(it) for it in calls if it), None)
    return call, [{**draft, "path": place[2]} for draft, place in zip(drafts, places, strict=True) if place]


@contextmanager
def errors_in_place(call: int | None) -> Iterator[None]:
    try:
        yield
    except ForkpointError as error:
        error.path = error.path if call is None or error.path is None else f"#{call}{error.path}"
        raise


def _as_patch(drafts: list[dict[str, str]]) -> list[dict[str, Any]]:
    """Every path is as the page showed it, so removals go last, from the end backwards."""
    removed = [draft["path"] for draft in drafts if draft["op"] == "remove"]
    live = [draft for draft in drafts if not any(_is_inside(draft, path) for path in removed)]
    changes = sorted((draft for draft in live if draft["op"] != "remove"), key=lambda draft: draft["path"].count("/"))
    removals = sorted((draft for draft in live if draft["op"] == "remove"), key=_position, reverse=True)
    return [_operation(draft) for draft in (*changes, *removals)]


def _is_draft(draft: Any) -> bool:
    return isinstance(draft, dict) and all(isinstance(draft.get(key), str) for key in ("op", "path", "text", "mode"))


def _is_inside(draft: dict[str, str], removed: str) -> bool:
    return draft["path"].startswith(f"{removed}/") or (draft["path"] == removed and draft["op"] != "remove")


def _position(draft: dict[str, str]) -> list[tuple[int, str]]:
    return [(pointers.index(key) or 0, key) for key in pointers.split(draft["path"])]


def _operation(draft: dict[str, str]) -> dict[str, Any]:
    if draft["op"] == "remove":
        return {"op": "remove", "path": draft["path"]}
    try:
        value = (
            parse_json(draft["text"], f"The value for {draft['path'] or 'the state'}")
            if draft["mode"] == "json"
            else draft["text"]
        )
    except ForkpointError as error:
        refusal = InvalidError(f"{error} Text needs double quotes, or untick JSON.")
        refusal.path = draft["path"]
        raise refusal from error
    return {"op": draft["op"], "path": draft["path"], "value": value}


def shown(change: dict[str, Any], is_whole: bool = False) -> dict[str, Any]:
    """A change for the fork panel. Each side is empty or holds one value; long texts differ by line."""
    old, new = change["old"], change["new"]
    cut = str if is_whole else _cut
    texts = [side[0] for side in (old, new) if side and isinstance(side[0], str)]
    if len(texts) == 2 and "\n" in "".join(texts):
        lines = list(difflib.unified_diff(texts[0].split("\n"), texts[1].split("\n"), n=0, lineterm=""))[2:]
        differing = [(line[0], cut(line[1:])) for line in lines if not line.startswith("@@")]
        most = len(differing) if is_whole else MOST_LINES
        return {"path": change["path"], "lines": differing[:most], "left": max(0, len(differing) - most)}
    sides = {name: cut(json.dumps(side[0], ensure_ascii=False)) for name, side in (("old", old), ("new", new)) if side}
    return {"path": change["path"], **sides}


def _cut(text: str) -> str:
    return text if len(text) <= 1500 else f"{text[:1500]}…"
