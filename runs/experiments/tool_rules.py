"""Checks what an experiment's forks are to do about calls that are not in the recording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from forkpoint.errors import InvalidError
from forkpoint.replay import replay_options
from forkpoint.store import call_names, call_rules
from forkpoint.store.call_rules import ANY_CALL, LIVE, NEAREST, STOP
from forkpoint.text import printable
from runs.actions import forks
from runs.models import Run
from runs.queries import agents, timeline

MOST_RULES = 200
_FORM = 'unrecorded is an object, as in {"search": "live", "send": {"stub": "sent"}, "refund": "stop", "*": "nearest"}.'


def checked(unrecorded: Any, parents: Sequence[Run]) -> dict[str, Any]:
    """The rules for forks of these runs. A misspelt name is refused: its tool would meet the rule for the rest."""
    rules = {} if unrecorded is None else unrecorded
    if not isinstance(rules, dict) or len(rules) > MOST_RULES:
        raise InvalidError(f"{_FORM} It has up to {MOST_RULES} rules.")
    for name, rule in rules.items():
        if printable(name) != name or not (rule in (NEAREST, LIVE, STOP) or call_rules.is_stub(rule)):
            raise InvalidError(f"The rule for {printable(name)[:80]!r} is not nearest, live, stop or a stub. {_FORM}")
    unseen = [name for name in rules if not call_names.can_be_allowed(name)]
    if unseen := sorted(set(unseen) - _known(parents)):  # only the agent's process knows the rest of its tools
        chosen = replay_options.checked(by_tool=dict.fromkeys(unseen, "strict"))
        forks.preview(parents[0], 0, forks.ForkChanges(replay=chosen))
    return rules


def applied(changes: forks.ForkChanges, rules: dict[str, Any]) -> forks.ForkChanges:
    """The changes of a fork that goes by these rules, and waits for no person and at no breakpoint."""
    replay = {**changes.replay, "tools": "strict", "unrecorded": rules, "is_unattended": True}
    return replace(changes, break_when="", replay=replay)


def _known(parents: Sequence[Run]) -> set[str]:
    agent = agents.known(parents[0].agent)
    known = {ANY_CALL, "code", "plan"}
    known.update(name for names in (agent.description.get("holdable", {}) if agent else {}).values() for name in names)
    for run in parents:
        known.update(timeline.nodes_after(run, 0), timeline.all_calls(run).values_list("name", flat=True).distinct())
    return known
