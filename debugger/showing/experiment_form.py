"""The dialog that starts an experiment from what is in the fork panel, and the plan from a filled one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from django.http import QueryDict

from debugger.parameters import integer
from debugger.showing import check_form, rules_form
from forkpoint.errors import InvalidError
from forkpoint.overrides import providers
from runs.actions import code_choice
from runs.actions.forks import ForkChanges
from runs.experiments import comparisons, outcome_check, variant_words
from runs.experiments.comparisons import Plan, Start
from runs.experiments.new_experiments import Variant
from runs.models import ENDED, Run, Status
from runs.queries import agents, recorded_programs, runs, timeline
from runs.source import changes as source_changes

USUAL_SIZE = 10
MOST_OTHERS = 30
_ONE_RUN = (
    "{} belongs to this run, so it cannot be tried on others. Untick them, or change a prompt, a model or the code."
)


def context(run: Run, number: int, changes: ForkChanges, last_started: str | None) -> dict[str, Any]:
    edit, has_changed = _edit_of(run, number, changes), _has_code_changed(run)
    chosen = QueryDict(mutable=True)
    chosen.update({"n": str(USUAL_SIZE), "with-edit": "on", "later-turns": "on"})
    chosen.update({"old-code": "on"} if has_changed and not edit else {})
    others = (
        runs.matching(run.agent)
        .filter(parent=None, status__in=(*ENDED, Status.WAITING), head__gt=0)
        .exclude(pk=run.family)
    )
    return {
        **plan_context(read(chosen, run, number, changes)),
        "run": run,
        "number": number,
        "edit": edit,
        "chosen": chosen,
        "has_code_changed": has_changed,
        "used": [name for name, _ in outcome_check.models_of(run)],
        "others": others.only("name", "title", "outcome", "error", "created_at")[:MOST_OTHERS],
        "later_turns": len(timeline.turns_from(run, number)),
        "largest": comparisons.LARGEST,
        "check_form": check_form.context(run),
        "rules_form": rules_form.context(run, number, last_started, changes.replay["by_tool"]),
    }


def plan_context(plan: Plan) -> dict[str, Any]:
    """For the part that follows what is chosen."""
    run = recorded_programs.as_of(plan.starts[0].run, plan.starts[0].checkpoint)
    names = [variant_words.name(run, it) for it in plan.sides]
    is_code_alone = plan.baseline.changes.code != plan.variants[0].changes.code and not any(
        _has_code_changed(it.run) for it in plan.starts
    )
    return {
        "plan": plan,
        "baseline": names[0],
        "variants": names[1:],
        "is_alike": set(names) == {variant_words.UNEDITED},
        "is_same_code": is_code_alone,
        "estimate": comparisons.estimate(plan),
        "fewest": comparisons.fewest_forks(plan),
        "models": plan.baseline.changes.replay["models"],
        "is_unfinished": any(it.run.status != "finished" for it in plan.starts),
    }


def read(posted: QueryDict, run: Run, number: int, changes: ForkChanges) -> Plan:
    """`changes` are the fork panel's."""
    if (size := integer(posted.get("n"), -1)) < 0:
        raise InvalidError(f"Give the number of forks on each side, from 1 to {comparisons.LARGEST}.")
    others = [runs.get(key) for key in posted.getlist("also")[: comparisons.MOST_RUNS]]
    shared, usual = comparisons.unedited(changes), code_choice.chosen(run, None)
    # The panel's choice of code is for every side.
    codes = ("recorded", "today") if "old-code" in posted else (None if changes.code == usual else changes.code,) * 2
    variants = []
    if "with-edit" in posted and _edit_of(run, number, changes):
        variants.append(_for_any_run(recorded_programs.as_of(run, number), changes) if others else changes)
    models = filter(None, map(providers.model_in, posted.get("other-models", "").split(",")))
    variants += [replace(shared, overrides=[it]) for it in models]
    own = {it.id: posted.get(f"check:{it.id}", "").strip() for it in others}
    return Plan(
        starts=[
            Start(run, 0 if others else number),
            *(Start(it, 0, check_form.read(posted, own[it.id]) if own[it.id] else None) for it in others),
        ],
        baseline=Variant(replace(shared, code=codes[0])),
        variants=[Variant(replace(it, code=codes[1])) for it in variants or [shared]],
        size=size,
        check=check_form.read(posted),
        unrecorded=rules_form.read(posted),
        takes_turns=bool(others) or "later-turns" in posted,
    )


def _edit_of(run: Run, number: int, changes: ForkChanges) -> list[str]:
    return variant_words.changes(recorded_programs.as_of(run, number), replace(changes, code=None))


def _has_code_changed(run: Run) -> bool:
    return source_changes.has_changed(run, agents.known(run.agent))


def _for_any_run(run: Run, changes: ForkChanges) -> ForkChanges:
    """The panel has the whole of this run's config and context. The other runs are to get only what differs."""
    if changes.edits or changes.call or changes.reroute:
        raise InvalidError(_ONE_RUN.format("An edit of the state or of a result"))
    config, context = (_added(getattr(changes, part), getattr(run, part)) for part in ("config", "context"))
    return replace(changes, config=config, context=context, inherits=True)


def _added(new: Any, old: Any) -> Any:
    """None if nothing differs."""
    if isinstance(old, dict) and (new is None or isinstance(new, dict)):
        if old.keys() - (new or {}).keys():
            raise InvalidError(_ONE_RUN.format("Taking a setting away"))
        parts = {key: _added(it, old.get(key)) for key, it in (new or {}).items()}
        return {key: it for key, it in parts.items() if it is not None} or None
    return None if new == old else new
