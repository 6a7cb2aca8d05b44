"""Decides a run's approvals by rules, for a behaviour test or an experiment, so that no person is asked."""

from __future__ import annotations

import datetime
import threading
from collections.abc import Callable, Sequence
from typing import Any

from forkpoint.approvals.decisions import BY_THE_RULES, REUSE, ApprovalRequest
from forkpoint.cached_attribute import cached_property
from forkpoint.recording.requests import signature
from forkpoint.recording.steps import Task
from forkpoint.store import call_rules
from forkpoint.store.approvals import ApprovalRecord, GivenDecision
from forkpoint.store.call_rules import LIVE, NEAREST, STOP
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord
from forkpoint.text import one_line, storable
from forkpoint.values.stored_value import same_json

MOST_DECISIONS = 1000  # each answer starts LangGraph's count of steps anew, so a model could ask for ever
_TOO_MANY = f"It has needed {MOST_DECISIONS} decisions."


def what_is_asked(kind: str, tool: str | None, value: Any, description: str) -> str:
    """A sentence about an approval that no rule settles."""
    if kind == "question":
        return call_rules.NEW_QUESTION + one_line(str(value), 200)
    if kind in ("node", "code", "plan"):
        what = f"the node {tool}" if kind == "node" else f"its {kind}"
        return f"It was about to run {what}, which needs a person. {description}".strip()
    return f"It calls {one_line(signature(tool or kind, value), 200)}. {description}".strip()


class RuledDecisions:
    def __init__(
        self,
        reader: Reader,
        run: RunRecord,
        rules: dict[str, Any],
        recorded: Callable[[], Sequence[ApprovalRecord]],
        end: Callable[[str], None] | None = None,
    ) -> None:
        """`recorded` gives the decisions to make again. `end` ends the run with a note, where no rule settles a thing.

        A run that has `end` is on a server, where people can decide what only they may. Without it, all that is not
        settled stays pending.
        """
        self._reader, self._run, self._rules, self._recorded, self._end = reader, run, rules, recorded, end
        self._lock, self._made = threading.RLock(), 0

    def of(self, task: Task, ask: ApprovalRequest, is_agents_own: bool) -> GivenDecision | None:
        if self._end and not is_agents_own and self._is_for_a_person(ask):
            return None
        value = self._reader.codec.look(ask.value)
        with self._lock:
            self._made += 1
            if is_agents_own:
                found = self._answer(ask, value)
            else:
                found = self._release(ask, value) if ask.kind == "tool" else self._permission(ask)
        if found and self._made <= MOST_DECISIONS:
            return found
        if self._end:
            is_stopped = not found and ask.kind != "question" and self._rule(ask) == STOP
            what = _TOO_MANY if found else what_is_asked(ask.kind, ask.tool, value, ask.description)
            self._end(storable((call_rules.STOPPED if is_stopped else call_rules.UNANSWERED) + what))
        return None

    def _is_for_a_person(self, ask: ApprovalRequest) -> bool:
        """What the user chose to be asked about, and what would really run although the server holds it."""
        if ask.kind == "tool" and self._run.replay.chosen_for(_names(ask)) == "ask":
            return True
        if ask.kind == "unrecorded" or ask.is_replayed:  # the first follows a hold, and the second runs nothing
            return False
        would_run = self._rule(ask) == LIVE or (ask.kind == "tool" and not ask.is_new)
        return would_run and self._run.policy.requires([*_names(ask), *ask.held_by])

    def _answer(self, ask: ApprovalRequest, value: Any) -> GivenDecision | None:
        """To approve the agent's own question about a tool does not run that: the call then meets its rule."""
        if earlier := self._take_recorded(ask.kind, ask.tool, value, ask.is_replayed):
            return GivenDecision.like(earlier)
        return _decision("approve") if ask.tool and self._rule(ask) != STOP and "approve" in ask.allows else None

    def _release(self, ask: ApprovalRequest, value: Any) -> GivenDecision:
        """Of a held tool. A call that is not in the recording then meets its rule."""
        same = next((it for it in self._holds if it.tool == ask.tool and same_json(self._json(it), value)), None)
        if same is None:
            return _decision("approve")
        self._holds.append(self._holds.pop(self._holds.index(same)))
        return GivenDecision.like(same)

    def _permission(self, ask: ApprovalRequest) -> GivenDecision | None:
        rule = self._rule(ask)
        if rule == LIVE:
            return _decision("approve")
        if call_rules.is_stub(rule) and "respond" in ask.allows:
            return _decision("respond", rule["stub"])
        return _decision(REUSE) if rule == NEAREST and REUSE in ask.allows else None

    def _rule(self, ask: ApprovalRequest) -> Any:
        names = _names(ask)
        is_let_run = self._run.replay.chosen_for(names) in ("live", "reuse")
        return LIVE if is_let_run else call_rules.rule_for(self._rules, names)

    def _take_recorded(self, kind: str, tool: str | None, value: Any, is_asked_again: bool) -> ApprovalRecord | None:
        """The same question, or else the next of its kind. One from inside a recorded call gets only its own answer."""
        unused = self._unused
        if found := self._among(unused, kind, tool, value, is_asked_again):
            unused.remove(found)
        return found or (self._among(self._questions, kind, tool, value, True) if is_asked_again else None)

    def _among(
        self, records: list[ApprovalRecord], kind: str, tool: str | None, value: Any, is_exact: bool
    ) -> ApprovalRecord | None:
        alike = [it for it in records if (it.kind, it.tool) == (kind, tool)]
        same = next((it for it in alike if same_json(self._json(it), value)), None)
        return same or (alike[0] if alike and not is_exact else None)

    @cached_property
    def _questions(self) -> list[ApprovalRecord]:
        return [it for it in self._recorded() if it.is_agents_own]

    @cached_property
    def _unused(self) -> list[ApprovalRecord]:
        """Less those that an earlier process of this run has used."""
        unused = list(self._questions)
        for own in self._reader.approvals(self._run.id, status="decided"):
            if own.is_agents_own and (found := self._among(unused, own.kind, own.tool, self._json(own), False)):
                unused.remove(found)
        return unused

    @cached_property
    def _holds(self) -> list[ApprovalRecord]:
        return [it for it in self._recorded() if it.kind == "tool" and not it.is_agents_own]

    def _json(self, approval: ApprovalRecord) -> Any:
        return self._reader.codec.read(approval.value).json()


def _names(ask: ApprovalRequest) -> list[str]:
    return [*ask.names, ask.tool or ask.kind]


def _decision(decision: str, answer: Any = None) -> GivenDecision:
    return GivenDecision("decided", decision, answer, "", BY_THE_RULES, datetime.datetime.now(datetime.timezone.utc))
