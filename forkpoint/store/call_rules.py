"""The rules for calls that are not in the recording, as a behaviour test and an experiment have them.

They are an object with one rule for each name: NEAREST, STOP, LIVE or `{"stub": RESULT}`. ANY_CALL stands for the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from forkpoint.store import call_names

NEAREST, STOP, LIVE = "nearest", "stop", "live"
ANY_CALL = "*"

# How the note begins of a run that ended itself under its rules.
STOPPED = "A rule ended this try. "
UNANSWERED = "No rule could answer, so this try ended. "
NEW_QUESTION = "It asks a question that the recording has no answer to: "  # what follows the second, for a question


def is_stub(rule: Any) -> bool:
    return isinstance(rule, dict) and list(rule) == ["stub"]


def rule_for(rules: dict[str, Any], names: Sequence[str]) -> Any:
    """That of the first of a call's names which has one."""
    plain = {call_names.plain(name): rule for name, rule in rules.items()}
    return next((plain[it] for it in (*names, ANY_CALL) if it in plain), NEAREST)
