"""What is about to run with arguments of its own: tool calls, `Send`s and an agent's code.

Those arguments were copied from the state earlier, so an edit to the state does not reach them.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from forkpoint import pointers
from forkpoint.forking import message_calls
from forkpoint.forking.message_calls import Path, ToolCall
from forkpoint.forking.offers import Offer
from forkpoint.forking.old_values import OldValues, StaleCopy
from forkpoint.store import langgraph_names
from forkpoint.text import one_line, shortened
from forkpoint.values.diff import ValueChange
from forkpoint.values.stored_value import Value

MOST_SEARCHED = 50_000  # parts of the arguments, of all the calls together
MOST_ARGUMENTS, LONGEST_ARGUMENT, LONGEST_CODE = 12, 120, 4000


@dataclass(frozen=True)
class PendingCall:
    kind: str  # tool, send or code
    name: str
    arguments: Value
    path: Path  # of the arguments

    def shown(self) -> dict[str, str]:
        if self.kind == "code":
            return {"kind": self.kind, "text": shortened(self.arguments.scalar, LONGEST_CODE)}
        named = self.arguments.kind in ("dict", "object")
        return {
            "kind": self.kind,
            "text": f"{self.name}({_listed(self.arguments, 2, '=') if named else _brief(self.arguments, 2)})",
        }


def of_agent(state: Value) -> list[PendingCall]:
    action = state.get("action")
    if action and isinstance(action.scalar, str):
        return [PendingCall("code", "", action, ("action",))]
    calls = (message_calls.call_in(entry, ("action", key)) for key, entry in (action.entries() if action else []))
    return [_of_tool(call) for call in calls if call]


def of_graph(state: Value, sends: Value | None, parted: set[str]) -> list[PendingCall]:
    """`parted` has the ids of calls that have run, and whose results the edit removed."""
    lists = [(key, value) for key, value in state.entries() if message_calls.is_conversation(value)]
    calls = [call for key, value in lists for call in message_calls.unanswered(value, (key,)) if call.id not in parted]
    found, known = list(map(_of_tool, calls)), {call.id for call in calls}
    entries = sends.entries() if sends else []
    state.preload([send for _, send in entries])
    for key, send in entries:
        if (argument := send.get("arg")) and _call_id_in(argument) not in known:
            place = (langgraph_names.SENDS, key, "arg")
            found.append(PendingCall("send", message_calls.text_at(send, "node"), argument, place))
    return found


def stale(calls: list[PendingCall], changes: list[ValueChange]) -> list[Offer]:
    """An offer for each name, of the calls that still have a value which these changes replaced."""
    found: dict[tuple[str, str], dict[str, None]] = {}
    edits: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for call, path, copy in _stale_copies(calls, changes):
        found.setdefault((call.kind, call.name), {})[one_line(json.dumps(copy.old, ensure_ascii=False), 40)] = None
        if copy.updated and call.kind != "send":
            edit = {"op": "replace", "path": pointers.join(path), "value": copy.updated[0]}
            edits.setdefault((call.kind, call.name), []).append(edit)
    subjects = {"tool": "The call of {}", "send": "What is sent to {}", "code": "The code"}
    return [
        Offer(
            f"{subjects[kind].format(name)} still has {', '.join([*olds][:5])}.",
            edits.get((kind, name), []),
            name if kind == "send" else "",
        )
        for (kind, name), olds in found.items()
    ]


def _stale_copies(
    calls: list[PendingCall], changes: list[ValueChange]
) -> Iterator[tuple[PendingCall, Path, StaleCopy]]:
    code = [call for call in calls if call.kind == "code"]
    olds = OldValues(change for change in changes if not any(change.path == call.path for call in code))
    edited = {change.path for change in changes if change.new}
    parts = ((call, *part) for call in calls if olds for part in _parts(call.arguments, call.path))
    for call, path, value in itertools.islice(parts, MOST_SEARCHED):
        if call.kind == "code":
            copy = olds.in_code(value.scalar)
        elif any(path[:depth] in edited for depth in range(len(path) + 1)):
            continue
        else:
            copy = (
                _in_json(olds, value.scalar) if path[-2:] == ("function", "arguments") else olds.in_value(value.scalar)
            )
        if copy:
            yield call, path, copy


def _in_json(olds: OldValues, text: Any) -> StaleCopy | None:
    """OpenAI's form has the arguments as JSON in a string."""
    found: list[StaleCopy] = []

    def updated(data: Any) -> Any:
        if isinstance(data, dict):
            return {key: updated(item) for key, item in data.items()}
        if isinstance(data, list):
            return list(map(updated, data))
        if (copy := olds.in_value(data)) and copy.updated:
            found.append(copy)
            return copy.updated[0]
        return data

    try:
        whole = json.dumps(updated(json.loads(text)), ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        return None
    return StaleCopy(found[0].old, (whole,)) if found else None


def _of_tool(call: ToolCall) -> PendingCall:
    return PendingCall("tool", call.name, call.arguments, call.arguments_path)


def _call_id_in(argument: Value) -> str | None:
    """A `Send` that carries a tool call follows the message that has that call."""
    inner = argument.get("0") if argument.kind == "list" and argument.size == 1 else argument.get("tool_call")
    call = message_calls.call_in(inner or argument, ())
    return call.id if call else None


def _parts(value: Value, path: Path) -> Iterator[tuple[Path, Value]]:
    yield path, value
    for key, part in value.entries(0, MOST_SEARCHED):
        yield from _parts(part, (*path, key))


def _listed(value: Value, depth: int, sign: str) -> str:
    entries = value.entries(0, MOST_ARGUMENTS)
    parts = [("" if value.kind == "list" else f"{key}{sign}") + _brief(it, depth - 1) for key, it in entries]
    return ", ".join([*parts, *["…"] * (value.size > MOST_ARGUMENTS)])


def _brief(value: Value, depth: int) -> str:
    if value.kind == "scalar":
        scalar = value.scalar
        return json.dumps(one_line(scalar, LONGEST_ARGUMENT) if isinstance(scalar, str) else scalar, ensure_ascii=False)
    inside = one_line(_listed(value, depth, ": "), LONGEST_ARGUMENT) if depth > 0 or not value.size else "…"
    return f"[{inside}]" if value.kind == "list" else f"{value.type}({inside})" if value.type else f"{{{inside}}}"
