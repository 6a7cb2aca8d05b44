"""What a regression test says: where it differs from its recording, or what it did not run."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterable
from typing import Any

from forkpoint.replay import skipped_nodes

DIFFERS = "The replay found a difference from the recording, and stopped there."
MOST_LINES = 60
_NOTES = {
    skipped_nodes.HELD: "node",
    skipped_nodes.CACHED: "node",
    skipped_nodes.CHANGED_TOOL: "changed tool",
    skipped_nodes.OTHER_PYTHON: "uncompared tool",
}

Skipped = list[tuple[str, str]]  # the kind and the name of each node and call that something stood in for


def skipped_in(notes: Iterable[str]) -> Skipped:
    return [(kind, text.removesuffix(end)) for text in notes for end, kind in _NOTES.items() if text.endswith(end)]


def changed_tools(skipped: Skipped) -> list[str]:
    return list(dict.fromkeys(name for kind, name in skipped if kind == "changed tool"))


def uncompared_tools(skipped: Skipped) -> list[str]:
    return list(dict.fromkeys(name for kind, name in skipped if kind == "uncompared tool"))


def not_run(skipped: Skipped) -> str:
    lines = []
    for kind in ("node", "tool", "retriever", "model"):
        names = dict.fromkeys(name for of, name in skipped if of == kind)
        lines += [f"\n  {kind + 's:':7} {', '.join(names)}"] if names else []
    if changed := ", ".join(changed_tools(skipped)):
        lines.append(f"\nOf those, these have changed, and may have effects that cannot be replayed: {changed}")
    if uncompared := ", ".join(uncompared_tools(skipped)):
        lines.append(f"\nOf those, these were recorded on another Python, and may have changed: {uncompared}")
    return "".join(["\nThese did not run, and the recording stood in for them:", *lines]) if lines else ""


def difference(departure: dict[str, Any], row: Any, source: str = "") -> str:
    """`row` is the timeline's row at the departure's checkpoint, if the replay got that far."""
    names = ", ".join(dict.fromkeys(row.next if departure["is_within"] else row.ran)) if row else ""
    step = " › ".join([*(row.scope if row else ()), names or "input"])
    lines = [f"Different at step {departure['checkpoint'] + departure['is_within']} ({step}). {departure['reason']}"]
    lines += [f"  source:   {source}"] if source else []
    if departure["path"] is not None:
        lines += [f"  path:     {departure['path']}"] if departure["path"] else []
        sides = [_lines(departure[side]) if side in departure else ["(absent)"] for side in ("recorded", "now")]
        lines += (
            diff(*sides) if max(map(len, sides)) > 1 else [f"  recorded: {sides[0][0]}", f"  now:      {sides[1][0]}"]
        )
    return "\n".join(lines)


def diff(recorded: list[str], now: list[str]) -> list[str]:
    lines = [f"  {it}" for it in difflib.unified_diff(recorded, now, "recorded", "now", lineterm="", n=2)]
    return [*lines[:MOST_LINES], f"  … and {len(lines) - MOST_LINES:,} more lines"] if lines[MOST_LINES:] else lines


def _lines(value: Any) -> list[str]:
    if isinstance(value, str) and "\n" in value:
        return value.split("\n")
    text = json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=2).split("\n") if len(text) > 100 else [text]


def doubts(warnings: list[str]) -> str:
    """About an agent that was built again from a recording, a line for each."""
    return "".join(f"\n{it}" for it in dict.fromkeys(warnings))
