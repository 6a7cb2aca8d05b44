"""Turns the parts of a request into a prompt's messages. `sent_as` notes what was changed, so nothing is lost."""

from __future__ import annotations

import re
from typing import Any

_ROLES = {"developer": "system", "model": "assistant", "function": "tool", "ipython": "tool"}


def route(pattern: str, path: str, body: Any) -> re.Match[str] | None:
    """Matches the end of the path without its query, if the body is an object."""
    return re.search(rf"(?:{pattern})/?$", path.partition("?")[0]) if isinstance(body, dict) else None


def is_name(value: Any) -> bool:
    return isinstance(value, str) and bool(value)


def are_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(it, dict) for it in value)


def are_messages(value: Any) -> bool:
    return are_objects(value) and all(is_name(it.get("role")) for it in value) and any(map(_is_turn, value))


def _is_turn(item: dict[str, Any]) -> bool:
    return item["role"] in ("user", "assistant", "system", "tool", *_ROLES)


def without(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in names}


def message(item: dict[str, Any], content: str = "content", role: str = "user") -> dict[str, Any]:
    """The item with a usual role, and its field `content` as the content. `role` is for one that has no such role."""
    given = str(item.get("role"))
    role = given if given in ("user", "assistant", "system", "tool") else _ROLES.get(given, role)
    rest = without(item, "role", content)
    changes: dict[str, Any] = {name: rest.pop(name) for name in ("content", "sent_as") if name in rest}
    if item.get("role", role) != role:
        changes["role"] = item["role"]
    if missing := [name for name in ("role", content) if name not in item]:
        changes["without"] = missing
    return {"role": role, "content": item.get(content, ""), **rest, **({"sent_as": changes} if changes else {})}


def take_message(options: dict[str, Any], name: str, role: str) -> list[Any]:
    """Moves a field such as the system prompt out of the options, unless it is empty."""
    return [{"role": role, "content": options.pop(name), "sent_as": name}] if options.get(name) else []
