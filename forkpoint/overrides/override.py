"""Checks the overrides that a user sends, and puts them in words. Each is stored as the JSON that was sent."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from forkpoint.errors import InvalidError, nearest
from forkpoint.masking import sealed_text
from forkpoint.overrides.providers import PROVIDERS
from forkpoint.text import one_line, printable

Override = dict[str, Any]

KINDS = ("replace", "model", "options", "without_tool")
MOST = 50
LONGEST_NAME = 300
EDITED_MESSAGE = -1  # among a call's overrides: a message was changed for that call alone

_SHAPES = (
    'An override is {"replace": {"old": TEXT, "new": TEXT}}, {"model": NAME, "provider": NAME}, {"options": {…}} or'
    ' {"without_tool": NAME}, with "node" if it is for one node or agent.'
)
_PLACES_AND_KEYS = re.compile(
    r"(?i)(^|_)(url|base|server|host|endpoint|proxy|key|secret|credentials|headers|client|timeout|retries|deployment)(_|$)"
)
_NOT_OPTIONS = {
    **dict.fromkeys(("model", "model_name", "model_id"), 'Use {"model": NAME}.'),
    **dict.fromkeys(("tools", "functions", "toolConfig"), "Use `without_tool`, or `replace` for a description."),
    **dict.fromkeys(("messages", "contents", "input", "system", "instructions"), "Use `replace`."),
    **dict.fromkeys(("stream", "streaming"), "The agent's code reads the reply in the form that it asked for."),
}


def checked(given: Any) -> list[Override]:
    if given is None:
        return []
    if not isinstance(given, list):
        raise InvalidError(f"overrides is a list. {_SHAPES}")
    if len(given) > MOST:
        raise InvalidError(f"A fork adds at most {MOST} overrides, not {len(given):,}.")
    for at, override in enumerate(given):
        if problem := _problem(override):
            raise InvalidError(f"overrides[{at}]: {problem}")
    return [{key: value for key, value in it.items() if value is not None} for it in given]


def why_not_an_option(name: str) -> str:
    """Empty if an override can set it."""
    if name != "prompt_cache_key" and _PLACES_AND_KEYS.search(name):
        return "It is about how the request travels, and a fork keeps the agent's own client and keys."
    return _NOT_OPTIONS.get(name, "")


def applies_at(override: Override, path: Sequence[str], names: Sequence[str]) -> bool:
    """`path` has the nodes from the top graph down to the caller, and `names` the agents' names besides."""
    node = override.get("node")
    return node is None or node == place(path) or node in path or node in names


def place(path: Sequence[str]) -> str:
    """The `node` that stands for just this one, and for nothing inside it or of the same name."""
    return "/" + "/".join(path)


def words(override: Override, longest: int = 60) -> str:
    """As in `prompt: "curt" → "warm"`."""
    shown = sealed_text.shown(override)
    if "replace" in shown:
        old, new = (f'"{one_line(it, longest)}"' for it in _apart(**shown["replace"], longest=longest))
        said = f"prompt: {old} → {new}"
    elif "model" in shown:
        said = f"model: {shown['model']}" + (f" of {shown['provider']}" if "provider" in shown else "")
    elif "options" in shown:
        pairs = (f"{name}={json.dumps(it, ensure_ascii=False)}" for name, it in shown["options"].items())
        said = one_line(", ".join(pairs), 2 * longest)
    else:
        said = f"without {shown['without_tool']}"
    return printable(said + where(shown))


def where(override: Override) -> str:
    """As in ` in researcher`. It is empty for one that applies everywhere."""
    return f" in {override['node'].lstrip('/') or 'the top agent'}" if "node" in override else ""


def label(overrides: Sequence[Override]) -> str:
    """Several in a few words, for the family tree."""
    if not overrides:
        return ""
    first = words({key: it for key, it in overrides[0].items() if key != "node"}, 20)
    return first + (f" +{len(overrides) - 1}" if overrides[1:] else "")


def _apart(old: str, new: str, longest: int) -> tuple[str, str]:
    """Without most of a long common start, which would be all that shows of both."""
    same = next((at for at, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), None)
    same = min(len(old), len(new)) if same is None else same
    if same <= longest // 2 or max(len(old), len(new)) <= longest:
        return old, new
    start = old.rfind(" ", 0, same) + 1 if same - old.rfind(" ", 0, same) < longest // 2 else same
    return f"…{old[start:]}", f"…{new[start:]}"


def _problem(override: Any) -> str:
    if not isinstance(override, dict):
        return _SHAPES
    for key in override.keys() - {*KINDS, "provider", "node"}:
        return f"there is no {key!r}. {nearest(key, [*KINDS, 'provider', 'node'])}"
    given = {key: value for key, value in override.items() if value is not None}
    if len(given.keys() & KINDS) != 1 or ("provider" in given and "model" not in given):
        return f"give one change in each. {_SHAPES}"
    for key in given.keys() & {"model", "provider", "without_tool", "node"}:
        name = given[key]
        if not (
            isinstance(name, str) and name.isprintable() and name == name.strip() and 0 < len(name) <= LONGEST_NAME
        ):
            return f"{key} is a name of 1 to {LONGEST_NAME} characters, with no space around it."
    if "provider" in given and given["provider"] not in PROVIDERS:
        return f"there is no provider {given['provider']!r}. {nearest(given['provider'], list(PROVIDERS))}"
    if "replace" in given:
        return _replacement_problem(given["replace"])
    if "options" in given:
        if not (isinstance(given["options"], dict) and given["options"]):
            return 'options is an object, as in {"temperature": 0}. Null takes an option away.'
        for name in given["options"]:
            if reason := why_not_an_option(name):
                return f"{name} cannot be set as an option. {reason}"
    return ""


def _replacement_problem(change: Any) -> str:
    if not (isinstance(change, dict) and change.keys() == {"old", "new"}) or {*map(type, change.values())} != {str}:
        return 'replace is {"old": TEXT, "new": TEXT}.'
    if not change["old"]:
        return "old is empty. To add text, replace the words beside it with those words and the new text."
    return "old and new are the same." if change["old"] == change["new"] else ""
