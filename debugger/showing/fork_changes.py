"""The fork panel's list of changes: one entry for each edit, at the path where the user made it.

An agent process reports paths in the edited state, where a removal has moved the later items of its list.
"""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any

from debugger.showing import edit_drafts
from debugger.showing.value_tree import Node
from forkpoint import pointers
from forkpoint.forking.fork_request import unchanged_send_note
from forkpoint.text import one_line, printable
from forkpoint.values.stored_value import Value

Path = tuple[str, ...]
LONGEST_LINE = 90


@dataclass
class ShownEdit:
    """`changes` is what the edit comes to. One that replaces a whole value can come to several."""

    op: str
    path: Path
    changes: list[dict[str, Any]] = field(default_factory=list)

    @property
    def label(self) -> str:
        return _label(self.path)


class _Places:
    def __init__(self, before: Value, edits: list[ShownEdit]) -> None:
        self.before = before
        self.removed: dict[Path, list[int]] = {}
        for path in {edit.path for edit in edits if edit.op == "remove" and edit.path}:
            holder, index = self.at(path[:-1]), pointers.index(path[-1])
            if holder and holder.kind == "list" and index is not None:
                self.removed.setdefault(path[:-1], []).append(index)

    def at(self, path: Path) -> Value | None:
        return self.before.at(pointers.join(path))

    def as_seen(self, path: Path) -> Path:
        seen: Path = ()
        for key in path:
            if seen in self.removed and (index := pointers.index(key)) is not None:
                for gone in sorted(self.removed[seen]):
                    index += gone <= index
                key = str(index)
            seen = (*seen, key)
        return seen


def context(before: Value, drafts: list[dict[str, str]], preview: dict[str, Any]) -> dict[str, Any]:
    """`before` is the state, or the call's result, as it was recorded."""
    edits = [ShownEdit(draft["op"], tuple(pointers.split(draft["path"]))) for draft in drafts]
    places = _Places(before, edits)
    writes = [(_target(edit, edits[:at], places), edit) for at, edit in enumerate(edits) if edit.op != "remove"]
    removals = {edit.path for edit in edits if edit.op == "remove"}
    for edit in edits:
        if edit.op == "remove":
            edit.changes.append(_removal(edit.path, places.at(edit.path)))
    followed = []
    for change in preview["changes"]:
        path = tuple(pointers.split(change["path"]))
        path = places.as_seen(path) if change["new"] else (*places.as_seen(path[:-1]), *path[-1:])
        if not change["new"] and (path in removals or path[:-1] in places.removed):
            continue
        if not _attribute(path, change, writes, places):
            followed.append(_label(path))
    # The offer says the same, and names the value.
    named_sends = {unchanged_send_note(it["sent_to"]) for it in preview["stale"] if it["sent_to"]}
    return {
        "edits": edits,
        "notes": [note for note in preview["notes"] if note not in named_sends],
        "followed": list(dict.fromkeys(followed)),
        **{kind: [_offer(it, places) for it in preview[kind]] for kind in ("stale", "broken")},
    }


def _target(edit: ShownEdit, earlier: list[ShownEdit], places: _Places) -> Path:
    """Where an item that is added to the end of a list lands."""
    if edit.path[-1:] != ("-",) or not (holder := places.at(edit.path[:-1])) or holder.kind != "list":
        return edit.path
    return (*edit.path[:-1], str(holder.size + sum(other.path == edit.path for other in earlier)))


def _attribute(path: Path, change: dict[str, Any], writes: list[tuple[Path, ShownEdit]], places: _Places) -> bool:
    """Gives a change to the edits that made it. False if none did, and it only follows from one."""
    around = [(target, edit) for target, edit in writes if path[: len(target)] == target]
    inside = [(target, edit) for target, edit in writes if target[: len(path)] == path and target != path]
    if around:
        target, edit = max(around, key=lambda it: len(it[0]))
        if not change["new"]:
            edit.changes.append(_removal(path, places.at(path)))
        elif path == target and path[:-1] in places.removed:  # it may have been compared with another item
            edit.changes.append(_change(path, change["new"], _json_at(places, path)))
        else:
            edit.changes.append(_change(path, change["new"], change["old"]))
        return True
    for target, edit in inside:
        if new := _part(change["new"], target[len(path) :]):
            edit.changes.append(_change(target, new, _json_at(places, target)))
        else:
            edit.changes.append(_change(path, change["new"], change["old"]))
    return bool(inside)


def _json_at(places: _Places, path: Path) -> list[Any]:
    return [found.json()] if (found := places.at(path)) else []


def _part(side: list[Any], path: Path) -> list[Any]:
    """A side of a change is empty, or holds one value."""
    for key in path:
        whole = side[0] if side else None
        parts = {str(at): it for at, it in enumerate(whole)} if isinstance(whole, list) else whole
        side = [parts[key]] if isinstance(parts, dict) and key in parts else []
    return side


def _change(path: Path, new: list[Any], old: list[Any]) -> dict[str, Any]:
    message = new[0] if new and not old and isinstance(new[0], dict) else {}
    if isinstance(message.get("content"), str) and (role := message.get("role") or message.get("type")):
        return {"path": _label(path), "new": printable(f"{role}: {one_line(message['content'], 1500)}")}
    return edit_drafts.shown({"path": _label(path), "old": old, "new": new})


def _removal(path: Path, value: Value | None) -> dict[str, Any]:
    return {"path": _label(path), "removed": printable(one_line(_line(Node(value)), LONGEST_LINE)) if value else "…"}


def _line(node: Node) -> str:
    if node.value.kind == "scalar":
        return json.dumps(node.text, ensure_ascii=False) if isinstance(node.value.scalar, str) else node.text
    if node.look == "card":
        parts = [part.text if part.value.kind == "scalar" else f"{part.key}({part.glimpse})" for part in node.principal]
        return f"{node.role}: {' '.join(parts)}"
    return f"{node.summary}: {node.glimpse}" if node.value.size else node.summary


def _offer(offer: dict[str, Any], places: _Places) -> dict[str, Any]:
    """With its edits as the page keeps them."""
    drafts = []
    for edit in offer["edits"]:
        value = edit.get("value", "")
        is_text = isinstance(value, str) and printable(value) == value and "\r" not in value
        drafts.append(
            {
                "op": edit["op"],
                "place": pointers.join(places.as_seen(tuple(pointers.split(edit["path"])))),
                "text": value if is_text else json.dumps(value),
                "mode": "text" if is_text else "json",
            }
        )
    return {**offer, "drafts": drafts}


def _label(path: Path) -> str:
    return printable(".".join(("input", *path[1:]) if path[:1] == ("__start__",) else path))
