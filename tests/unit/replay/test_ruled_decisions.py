"""What the rules of an experiment decide, and what they leave to a person."""

import datetime
import json
from types import SimpleNamespace

import pytest

from forkpoint.approvals.decisions import DECISIONS, REUSE, ApprovalRequest
from forkpoint.replay.ruled_decisions import RuledDecisions
from forkpoint.store import call_rules
from forkpoint.store.calls import CallKind
from forkpoint.store.run_options import ApprovalPolicy, ReplayOptions

CODEC = SimpleNamespace(look=lambda value: value, read=lambda cell: SimpleNamespace(json=lambda: json.loads(cell)))
WIDER = ("POST shop/orders/17", "POST shop/orders/*", "POST shop")


def answered(question, answer):
    decided = {"status": "decided", "decision": "respond", "reason": "", "decided_by": "ann"}
    asked = {"kind": "question", "tool": None, "value": json.dumps(question), "is_agents_own": True}
    return SimpleNamespace(**asked, **decided, answer=answer, decided_at=datetime.datetime.min)


class Fork:
    def __init__(self, rules, required=(), by_tool=None, recorded=(), own=()):
        self.replay = ReplayOptions(tools="strict", by_tool=by_tool or {}, unrecorded=rules)
        self.id, self.policy, self.endings = "fork", ApprovalPolicy.of({}, list(required)), []
        reader = SimpleNamespace(codec=CODEC, approvals=lambda run, status: list(own))
        self._ruled = RuledDecisions(reader, self, rules, lambda: recorded, self.endings.append)

    def decide(self, kind, tool=None, value=None, **fields):
        ask = ApprovalRequest(kind, value or {}, tool, **fields)
        return self._ruled.of(None, ask, kind == "question")


@pytest.mark.parametrize(
    ("rules", "fields", "is_for_a_person"),
    [
        ({"pay": "live"}, {}, True),
        ({"*": "live"}, {"is_new": True}, True),
        ({}, {}, True),  # it would be entered, for the agent inside
        ({"pay": "live"}, {"is_replayed": True}, False),
        ({"pay": {"stub": 1}}, {"is_new": True}, False),
    ],
)
def test_what_the_server_holds_runs_only_if_a_person_says_so(rules, fields, is_for_a_person):
    fork = Fork(rules, required=["pay"])
    assert (fork.decide("tool", "pay", **fields) is None) == is_for_a_person and not fork.endings
    assert Fork(rules).decide("tool", "pay", **fields).decision == "approve"


def test_a_required_host_or_node_is_for_a_person_too():
    fork = Fork({"*": "live"}, required=["shop", "charge"])
    assert fork.decide("tool", WIDER[1], names=WIDER, held_by=("shop",)) is None
    assert fork.decide("node", "charge") is None and not fork.endings
    assert fork.decide("node", "greet").decision == "approve"


def test_the_narrowest_rule_for_a_request_wins_over_a_live_one():
    fork = Fork({"POST https://shop/orders/17": {"stub": "no"}, "POST shop": "live"})
    assert fork.replay.mode(CallKind.HTTP, WIDER) == "strict" and fork.replay.mode(CallKind.HTTP, WIDER[1:]) == "reuse"
    assert fork.decide("unrecorded", WIDER[1], names=WIDER).answer == "no"


def test_a_try_that_ends_says_whether_a_rule_or_the_lack_of_an_answer_ended_it():
    fork = Fork({"pay": "stop"})
    assert fork.decide("unrecorded", "mail", allows=(*DECISIONS, REUSE)).decision == REUSE
    fork.decide("unrecorded", "pay", {"sum": 3}, allows=(*DECISIONS, REUSE)), fork.decide("unrecorded", "mail")
    assert fork.endings == [f"{call_rules.STOPPED}It calls pay(sum=3).", f"{call_rules.UNANSWERED}It calls mail()."]


def test_questions_get_the_recorded_answers_in_order_also_in_a_new_process():
    recorded = [answered("Name?", "Ann"), answered("Town?", "Ayr"), answered("Sure?", True)]
    fork = Fork({}, recorded=recorded, own=[answered("Who are you?", "Ann")])
    assert fork.decide("question", value="Name?", is_replayed=True).answer == "Ann"
    assert [fork.decide("question", value=it).answer for it in ("Sure?", "Where?")] == [True, "Ayr"]
    assert fork.decide("question", value="More?") is None and fork.endings[0].startswith(call_rules.UNANSWERED)
