"""A stored value in a given number of characters: whole if it fits, and otherwise with parts left out."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from debugger.quoting import code
from debugger.showing.conversation import chat_messages, memory_steps, message_lists
from debugger.showing.conversation.messages import Message, Part
from forkpoint.masking import sealed_text
from forkpoint.text import plural
from forkpoint.values.cells import PAGE, TextStart
from forkpoint.values.stored_value import Value

_ROLES = ("user", "model", "tool", "system", "output", "answer")
_MEMORY_STEPS = ("TaskStep", "PlanningStep", "ActionStep")
_MOST_PARTS, _LONGEST_SEALED = 8, 20_000


class _Size(NamedTuple):
    text: int
    items: int
    depth: int


_WHOLE = _Size(1 << 30, 1 << 30, 100)
_SIZES = (_Size(2000, 40, 8), _Size(500, 20, 6), _Size(150, 16, 4), _Size(80, 16, 2), _Size(60, 16, 1))


def whole(value: Value, room: int) -> str | None:
    """Its JSON, unless that is too long."""
    return None if isinstance(value.scalar, TextStart) else _within(_pieces(value, _WHOLE, 0), room)


def brief(value: Value, room: int) -> str:
    """Quoted, on one line."""
    if isinstance(value.scalar, str):
        return code(json.dumps(_start(value.scalar, room + 1), ensure_ascii=False), room)
    if chat_messages.is_message(value):
        return message(value, room)
    if value.type in _MEMORY_STEPS:
        said = memory_steps.read(value, "")
        shares = fair_shares([_length_of(it) for it in said], room)
        return "; ".join(map(_said, said, shares)) or "an empty step"
    if value.kind == "list" and value.size and (last := value.entries(value.size - 1)[0][1]).type in _MEMORY_STEPS:
        return f"{plural(value.size, 'step')}, ending with {brief(last, room)}"
    if message_lists.has_messages(value):
        return f"{plural(value.size, 'message')}, ending with {message(value.entries(value.size - 1)[0][1], room)}"
    tries = (_within(_pieces(value, size, 0), room) for size in (_WHOLE, *_SIZES))
    return code(next(filter(None, tries), None) or "".join(_pieces(value, _SIZES[-1], 0)), room)


def message(item: Value, room: int) -> str:
    return _said(chat_messages.read(item, ""), room)


def _said(found: Message, room: int) -> str:
    parts = found.parts[:_MOST_PARTS]
    shares = fair_shares([_length(it) for it in parts], room)
    about = [found.role if found.role in _ROLES else code(found.role, 30), found.name and code(found.name, 60)]
    said = [_part(it, max(30, share)) for it, share in zip(parts, shares, strict=True)]
    said += [f"and {plural(len(found.parts) - len(parts), 'more part')}"] * (len(found.parts) > len(parts))
    return f"{' '.join(filter(None, [*about, found.tag and f'({found.tag})']))}: {' '.join(said) or '(empty)'}"


def length_of_message(item: Value) -> int:
    return _length_of(chat_messages.read(item, ""))


def _length_of(found: Message) -> int:
    return sum(map(_length, found.parts[:_MOST_PARTS]))


def fair_shares(wanted: list[int], room: int) -> list[int]:
    """Short ones get all that they want, and long ones an equal share of the rest."""
    shares = list(wanted)
    for done, at in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[at] = min(wanted[at], max(0, room) // (len(wanted) - done))
        room -= shares[at]
    return shares


def entries(value: Value, start: int = 0, stop: int | None = None) -> Iterator[tuple[str, Value]]:
    """They are read a page at a time, so a caller that stops early reads little."""
    stop = value.size if stop is None else min(stop, value.size)
    for at in range(start, stop, PAGE):
        found = value.entries(at, min(at + PAGE, stop))
        value.preload([it for _, it in found])
        yield from found


def _start(text: str, count: int) -> str:
    """With a mask for each secret that a person typed."""
    return str(sealed_text.shown(text[: count + _LONGEST_SEALED]))[:count]


def _length(part: Part) -> int:
    return len(part.whole) + part.whole.count("\n") if part.whole and part.kind != "call" else 400


def _part(part: Part, room: int) -> str:
    if part.kind in ("image", "file"):
        return f"({part.kind})"
    if part.kind == "call":
        return f"calls {code(part.label, 60)} with {brief(part.value, room) if part.value else 'nothing'}"
    said = (
        code(_start(part.whole, room + 1) or part.label, room)
        if part.whole or not part.value
        else brief(part.value, room)
    )
    return said if part.kind in ("text", "plain", "data") else f"{part.kind} {said}"


def _within(pieces: Iterator[str], room: int) -> str | None:
    taken = []
    for piece in pieces:
        if (room := room - len(piece)) < 0:
            return None
        taken.append(piece)
    return "".join(taken)


def _pieces(value: Value, size: _Size, depth: int) -> Iterator[str]:
    if value.kind in ("scalar", "lost"):
        text = _start(value.scalar, size.text + 1) if isinstance(value.scalar, str) else None
        is_cut = text is not None and (len(text) > size.text or isinstance(value.scalar, TextStart))
        yield json.dumps(value.json() if text is None else text[: size.text], ensure_ascii=False) + "…" * is_cut
        return
    opening, closing = "[]" if value.kind == "list" else "{}"
    yield opening
    gap = ""
    if value.kind == "object":
        yield f'"$type": {json.dumps(value.type)}'
        gap = ", "
    shown = 0 if depth >= size.depth else size.items
    for key, item in entries(value, 0, shown):
        if size is not _WHOLE and value.kind == "object" and item.text in ("null", '["list",[]]', '["dict",[]]'):
            continue
        yield gap if value.kind == "list" else f"{gap}{json.dumps(key[: size.text], ensure_ascii=False)}: "
        yield from _pieces(item, size, depth + 1)
        gap = ", "
    yield f"{gap}… {value.size - shown:,} more{closing}" if value.size > shown else closing
