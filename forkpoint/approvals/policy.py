"""Checks what a user asks a run to hold for a person: tools, nodes, code and plans."""

from __future__ import annotations

import difflib
from typing import Any

from forkpoint.errors import InvalidError, nearest
from forkpoint.store import call_names
from forkpoint.text import printable

LONGEST_EXPIRY = 366 * 24 * 3600
_FORM = 'approve is an object, as in {"tools": ["refund"], "nodes": [], "code": true, "plan": false, "expires": 3600}.'


def checked(approve: Any) -> dict[str, Any]:
    if not isinstance(approve, dict):
        raise InvalidError(_FORM)
    given = {key: item for key, item in approve.items() if item is not None}
    for key, item in given.items():
        if key in ("tools", "nodes"):
            if not isinstance(item, list) or not all(map(_is_name, item)):
                raise InvalidError(f"approve.{key} is a list of names.")
        elif key in ("code", "plan"):
            if not isinstance(item, bool):
                raise InvalidError(f"approve.{key} is true or false.")
        elif key != "expires":
            raise InvalidError(f"approve has no {key!r}. {nearest(key, ['tools', 'nodes', 'code', 'plan', 'expires'])}")
        elif type(item) not in (int, float) or not 0 < item <= LONGEST_EXPIRY:
            raise InvalidError("approve.expires is a number of seconds, above 0 and up to a year.")
    return given


def combined(inherited: dict[str, Any], added: dict[str, Any]) -> dict[str, Any]:
    """A fork can hold more than its parent, never less."""
    both = {**inherited, **{key: item for key, item in added.items() if item}}
    for key in both.keys() & {"tools", "nodes"}:
        both[key] = list(dict.fromkeys([*inherited.get(key, ()), *added.get(key, ())]))
    return both


def unmatched(approve: dict[str, Any], required: list[str], known: dict[str, list[str]]) -> list[str]:
    """A sentence for each name that holds nothing."""
    tools, nodes = known["tools"], known["nodes"]
    wanted = [
        *((name, "tool", tools, nodes) for name in approve.get("tools", ())),
        *((name, "node", nodes, tools) for name in approve.get("nodes", ())),
        *((name, "tool or node", [*tools, *nodes], []) for name in required if name not in ("code", "plan")),
    ]
    return [
        f"No {noun} named {name!r} was found, so that name holds nothing{_unless(name, noun, [*names, *others])}. "
        + (
            f"There is a {'node' if noun == 'tool' else 'tool'} of that name."
            if name in others
            else nearest(name, names)
        )
        for name, noun, names, others in wanted
        if name not in names and (noun == "node" or not call_names.names_the_world(name))
    ]


def _unless(name: str, noun: str, known: list[str]) -> str:
    is_misspelt = noun == "node" or bool(difflib.get_close_matches(name, known))
    return "" if is_misspelt else ", unless it is a program or a host"


def _is_name(name: Any) -> bool:
    return isinstance(name, str) and 0 < len(name) <= 1000 and printable(name) == name
