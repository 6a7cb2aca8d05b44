"""What a run was asked in the turn that a checkpoint belongs to, as text for a person."""

from __future__ import annotations

import json
from typing import Any

from django.db.models import F, QuerySet

from forkpoint.masking.sealed_text import shown
from forkpoint.text import storable
from forkpoint.values.stored_value import Value
from runs.models import Checkpoint, Run
from runs.queries import values

_START = "__start__"
_NEEDED = ("input", "turns", "parent", "forked_at", "edit", "imported")
_SPEAKERS = {"human": "user", "ai": "assistant"}


def at(run: object, number: int) -> str:
    """A fork's turn may have begun in an ancestor. Its edits since are named, as they may have changed the request."""
    edits: list[str] = []
    while True:
        found = Run.objects.only(*_NEEDED).filter(pk=str(run)).first()
        if found is None:  # deleted just now
            return ""
        given = [said for after, said in values.turns_of(found) if after < number] or _imported_input(found, number)
        if given:
            break
        if found.parent_id is None:
            given = [values.read(found.input)]
            break
        if given := _edited_input(found):
            break
        edits[:0] = [found.edit] if found.edit else []
        run, number = found.parent_id, min(number, found.forked_at or 0)
    text = as_text(shown(given[-1].json()))
    return storable(f"{text}\n(Then edited in a fork: {'; '.join(edits)})" if text and edits else text)


def as_text(given: Any) -> str:
    """The task or the messages, and then any other values by name. Nothing is cut."""
    if not isinstance(given, dict):
        return "" if given is None else _plain(given)
    said = [_conversation(given[key]) for key in ("task", "messages") if given.get(key)]
    others = {key: it for key, it in given.items() if key not in ("task", "messages")}
    if "task" in given and isinstance(others.get("images"), list):
        said += ["[image]"] * len(others.pop("images"))
    return "\n".join([*said, *(f"{key}: {_plain(it)}" for key, it in others.items())])


def _imported_input(run: Run, number: int) -> list[Value]:
    """An import has its turns only as checkpoints."""
    if not run.imported:
        return []
    inputs = Checkpoint.objects.filter(run=run, scope=[], next=[_START], number__range=(1, number))
    return _input_in(inputs)


def _edited_input(fork: Run) -> list[Value]:
    """That of a fork which changed a turn's input before its graph took it."""
    start = Checkpoint.objects.filter(run=fork, number=fork.forked_at or 0, scope=[], next=[_START])
    return _input_in(start.exclude(unedited=F("state"))) if fork.edit else []


def _input_in(inputs: QuerySet[Checkpoint]) -> list[Value]:
    cell = inputs.order_by("number").values_list("state", flat=True).last()
    state = values.read(cell) if cell else None
    return [state.get(_START) or state] if state else []


def _conversation(messages: Any) -> str:
    spoken = [_spoken(it) for it in (messages if isinstance(messages, list) else [messages])]
    return "\n".join(text if len(spoken) == 1 else f"{_SPEAKERS.get(who, who)}: {text}" for who, text in spoken)


def _spoken(message: Any) -> tuple[str, str]:
    if isinstance(message, list) and len(message) == 2:
        return str(message[0]), _content(message[1])
    if isinstance(message, dict) and "content" in message:
        return str(message.get("role") or message.get("type") or "user"), _content(message["content"])
    return "user", _plain(message)


def _content(content: Any) -> str:
    return "\n".join(map(_block, content)) if isinstance(content, list) else _plain(content)


def _block(block: Any) -> str:
    if isinstance(block, dict) and block.get("type") in ("image", "image_url", "audio", "input_audio", "video", "file"):
        return f"[{block['type']}]"
    return _plain(block.get("text", block) if isinstance(block, dict) else block)


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
