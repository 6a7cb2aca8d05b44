"""The part of a dialog that asks for the rules for tools (`experiments/rules_form.html`), and the rules from it."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from debugger.showing import replay_form
from forkpoint.masking import sealed_text
from forkpoint.store import call_rules, effect_notes
from forkpoint.store.call_rules import ANY_CALL, LIVE, NEAREST, STOP
from forkpoint.text import one_line
from runs import policy
from runs.models import Experiment, Run
from runs.queries import agents, timeline

LAST_STARTED = "last_experiment"  # in the session: the id of the experiment or search that was last started
MOST_ROWS = 60
_NEAREST = "the nearest recorded result. If there is none, the try "
_WORDS = {
    LIVE: "runs for real, in any fork",
    STOP: "ends the try, which does not pass",
}
_CHOSEN_WORDS = {
    "reuse": _WORDS[LIVE],
    "live": "runs for real in every fork, even if it is in the recording",
    "ask": "waits for you in every fork",
}


@dataclass(frozen=True)
class RuleInWords:
    name: str  # empty for all the rest
    words: str
    is_real: bool


@dataclass(frozen=True)
class Row:
    name: str
    note: str = ""
    has_recording: bool = True  # so `nearest` has something to give
    takes_stub: bool = True
    is_required: bool = False
    is_remembered: bool = False
    rule: str = ""  # what its menu starts with
    stub: str = ""


def context(run: Run, number: int, last_started: str | None, by_tool: dict[str, Any] | None = None) -> dict[str, Any]:
    """For forks from that checkpoint on. `by_tool` has the choices that are made already."""
    chosen = {name: it for name, it in (by_tool or {}).items() if it not in ("strict", "guarded")}
    agent, required = agents.known(run.agent), policy.required(run.required)
    remembered = [it.tool for it in agent.allowed_tools] if agent else []
    offered = (run.holdable or (agent.description.get("holdable") if agent else None) or {}).get("tools", ())
    effects = timeline.effects_after(run, timeline.checkpoint(run, number))
    called = [name for name, _ in timeline.count_by_name(effects)]
    found = {name: {"has_recording": name in called} for name in (*called, *remembered, *offered)}
    found.pop("final_answer", None)
    rows: dict[str, dict[str, Any]] = {**_steps(run, number, required), **found}
    last = {name: _as_filled(it) for name, it in _last_rules(run, last_started).items()}
    rest = last.pop(ANY_CALL, {})
    shown = dict.fromkeys([*list(rows)[:MOST_ROWS], *last])
    rows = {name: {**rows.get(name, {"has_recording": False}), **last.get(name, {})} for name in shown}
    return {
        "rows": [
            Row(name, **about, is_required=name in required, is_remembered=name in remembered)
            for name, about in rows.items()
            if name not in chosen
        ],
        "rest": Row(ANY_CALL, **rest),
        "is_from_earlier": bool(last or rest),
        "chosen": in_words({}, chosen)[:-1],
        "sees_world": run.sees_world and not run.imported,
    }


def read(posted: QueryDict) -> dict[str, Any]:
    """A row that is left as it was follows the rule for the rest, which is `nearest` unless it was changed."""
    rules = {key.removeprefix("rule:"): posted[key] for key in posted if key.startswith("rule:") and posted[key]}
    return {
        name: {"stub": replay_form.stub_in(posted.get(f"rule-stub:{name}", ""))} if rule == "stub" else rule
        for name, rule in rules.items()
        if (name, rule) != (ANY_CALL, NEAREST)
    }


def in_words(
    rules: dict[str, Any], by_tool: dict[str, Any] | None = None, is_for_a_test: bool = False, stop: str = _WORDS[STOP]
) -> list[RuleInWords]:
    """For `experiments/rules.html`. The last is the rule for the rest."""
    chosen = {name: it for name, it in (by_tool or {}).items() if it not in ("strict", "guarded")}
    named = {name: it for name, it in rules.items() if name != ANY_CALL and name not in chosen}
    words = {**_WORDS, STOP: stop, NEAREST: _NEAREST + ("fails" if is_for_a_test else "ends and does not count")}
    return [
        *(_in_words(name, it, _CHOSEN_WORDS, ", even if it is in the recording") for name, it in chosen.items()),
        *(_in_words(name, it, words) for name, it in {**named, "": rules.get(ANY_CALL, NEAREST)}.items()),
    ]


def _last_rules(run: Run, last_started: str | None) -> dict[str, Any]:
    """Only this person's own, and for this family, since a rule can let a tool run for real."""
    in_family = Experiment.objects.filter(run__family=run.family).only("variants")
    last = in_family.filter(pk=last_started).first() if last_started else None
    return (last.variants[0]["changes"]["replay"].get("unrecorded") or {}) if last else {}


def _as_filled(rule: Any) -> dict[str, Any]:
    """A stub with a secret in it cannot be shown, and its mask is no result, so that rule becomes `stop`."""
    if not call_rules.is_stub(rule):
        return {"rule": rule}
    if sealed_text.shown(stub := rule["stub"]) != stub:
        return {"rule": STOP}
    is_plain = isinstance(stub, str) and stub.isprintable() and replay_form.stub_in(stub) == stub
    return {"rule": "stub", "stub": stub if is_plain else json.dumps(stub)}


def _in_words(name: str, rule: Any, words: dict[str, str], about_stub: str = "") -> RuleInWords:
    if call_rules.is_stub(rule):
        stub = one_line(json.dumps(rule["stub"], ensure_ascii=False), 120)
        return RuleInWords(name, f"the stub {stub}{about_stub}", False)
    return RuleInWords(name, words[rule], rule in (LIVE, "reuse"))


def _steps(run: Run, number: int, required: list[str]) -> dict[str, dict[str, Any]]:
    """The nodes, code and plans before which a fork would wait for a person."""
    nodes, writes = timeline.nodes_after(run, number), timeline.node_writes(run)
    found = {name: "a held node" for name in nodes if name in (*run.approve.get("nodes", ()), *required)}
    for node, targets in writes.items():
        if node in nodes:
            found[node] = f"a node that wrote to {', '.join(targets)}"
        else:
            found |= dict.fromkeys(map(effect_notes.permission_for, targets), "")
    found |= {name: f"held {name}" for name in ("code", "plan") if run.approve.get(name) or name in required}
    return {
        name: {"note": note, "has_recording": False, "takes_stub": name in nodes or name == "code"}
        for name, note in found.items()
    }
