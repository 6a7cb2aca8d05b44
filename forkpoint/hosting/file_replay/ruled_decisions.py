"""Decides a run's approvals by a test's rules. What no rule settles stays pending, and that ends the run."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from forkpoint.approvals.decisions import REUSE
from forkpoint.hosting.file_replay.jobs import DecisionRules
from forkpoint.store import call_names
from forkpoint.store.approvals import ApprovalRecord
from forkpoint.store.memory.reader import MemoryReader
from forkpoint.store.run_file.records import ANY_CALL, NEAREST, STOP, SavedApproval
from forkpoint.values.stored_value import same_json

MOST_DECISIONS = 1000  # each answer starts LangGraph's count of steps anew, so a model could ask for ever
WHO = "the test"


class RuledDecisions:
    def __init__(self, reader: MemoryReader, run: str, rules: DecisionRules) -> None:
        self._codec, self._rules, self._own = reader.codec, rules, reader.file.runs[run].approvals
        recorded = [it for other in rules.recorded for it in reader.approvals(other, status="decided")]
        self._unused = [it for it in recorded if it.is_agents_own]
        self._holds = [it for it in recorded if it.kind == "tool" and not it.is_agents_own]
        for earlier in (it for it in self._own.values() if it.is_agents_own):  # in its earlier turns
            self._take_recorded(earlier)

    def decide(self, asked: SavedApproval) -> SavedApproval:
        if asked.is_agents_own:
            found = self._answer(asked)
        else:
            found = self._release(asked) if asked.kind == "tool" else self._permission(asked)
        if not found or len(self._own) >= MOST_DECISIONS:
            return asked
        return replace(asked, **{"decided_by": WHO, **found}, status="decided", decided_at=asked.created_at)

    def _answer(self, asked: SavedApproval) -> dict[str, Any]:
        """To approve the agent's own question about a tool does not run that: the call then meets its rule."""
        if earlier := self._take_recorded(asked):
            return _decision_of(earlier)
        has_rule = asked.tool and (self._is_allowed(asked.tool) or self._rule(asked.tool) != STOP)
        return {"decision": "approve"} if has_rule and "approve" in asked.allows else {}

    def _release(self, asked: SavedApproval) -> dict[str, Any]:
        """Of a held tool. This runs nothing either."""
        now = self._json(asked)
        same = next((it for it in self._holds if it.tool == asked.tool and same_json(self._json(it), now)), None)
        if same is None:
            return {"decision": "approve"}
        self._holds.append(self._holds.pop(self._holds.index(same)))
        return _decision_of(same)

    def _take_recorded(self, asked: ApprovalRecord) -> ApprovalRecord | None:
        alike, now = [it for it in self._unused if (it.kind, it.tool) == (asked.kind, asked.tool)], self._json(asked)
        found = next((it for it in alike if same_json(self._json(it), now)), next(iter(alike), None))
        if found:
            self._unused.remove(found)
        return found

    def _permission(self, asked: SavedApproval) -> dict[str, Any]:
        name = asked.tool or asked.kind
        if self._is_allowed(name):
            return {"decision": "approve"}
        rule = self._rule(name)
        if isinstance(rule, dict) and "respond" in asked.allows:
            return {"decision": "respond", "answer": rule["stub"]}
        return {"decision": REUSE} if rule == NEAREST and REUSE in asked.allows else {}

    def _is_allowed(self, name: str) -> bool:
        return not set(map(call_names.plain, self._rules.allowed)).isdisjoint(_names_for(name))

    def _rule(self, name: str) -> Any:
        rules = {call_names.plain(key): rule for key, rule in self._rules.unrecorded.items()}
        return next((rules[it] for it in (*_names_for(name), ANY_CALL) if it in rules), self._rules.otherwise)

    def _json(self, approval: ApprovalRecord) -> Any:
        return self._codec.read(approval.value).json()


def _decision_of(earlier: ApprovalRecord) -> dict[str, Any]:
    return {name: getattr(earlier, name) for name in ("decision", "answer", "reason", "decided_by")}


def _names_for(name: str) -> list[str]:
    """A request also goes by each prefix of its path."""
    method, _, place = name.partition(" ")
    host, slash, path = place.partition("/")
    return [name, *call_names.covering_request(method, host, slash + path)] if method.isupper() and host else [name]
