"""Gives trials their outcomes once their forks have ended."""

from __future__ import annotations

import functools
from contextlib import ExitStack
from typing import Any

from django.db import transaction

from forkpoint.expressions.expression import Expression
from forkpoint.replay import skipped_nodes
from forkpoint.store import call_rules, checks
from forkpoint.text import printable
from runs.actions import forks
from runs.experiments import cases, outcome_check
from runs.experiments.outcome_check import Judgement
from runs.experiments.results import STARTED
from runs.models import ENDED, Approval, Experiment, Log, Run, Status, Trial
from runs.queries import overrides

MOST_AT_ONCE = 3  # functions and questions in all experiments, so that a worker has room for starts and previews


def judge(experiment: Experiment, ended: list[Run]) -> bool:
    """Whether any got its outcome. For a function or a question it only sends the order."""
    has_news = False
    with ExitStack() as stack:
        compiled = functools.cache(lambda text: stack.enter_context(Expression(text, checks.VARIABLES)))
        for run in ended:
            assert run.trial and run.parent
            check = run.trial.condition or experiment.condition
            if not check or not (run.status == Status.FINISHED or _asks_as_its_parent(run)):
                has_news |= _settle(run, _ending(run))
            elif checks.kind_of(check) == "expression":
                has_news |= _settle(run, outcome_check.of_expression(run, run.parent, compiled(check)))
            elif Trial.objects.filter(request__isnull=False, run__status__in=ENDED).count() < MOST_AT_ONCE:
                order = outcome_check.order_for(run.parent, check, cases.whole(run, run.parent))
                with transaction.atomic():
                    Trial.objects.filter(pk=run.trial.pk).update(request=forks.send(order))
    return has_news


def take_reply(run: Run, reply: dict[str, Any]) -> None:
    """What a worker said to the order that `judge` sent."""
    is_answered = reply["event"] == "answered"
    _settle(run, Judgement.of(reply["answer"]) if is_answered else Judgement(outcome_check.ERROR, reply["error"]))


def ends_at_a_question(run: Run) -> bool:
    return Approval.objects.filter(run=run, status="pending", kind="question").exists()


def _asks_as_its_parent(run: Run) -> bool:
    """A chat that asks for each message never finishes. Its fork is through once it has had all the answers."""
    is_asking = run.note.startswith(call_rules.UNANSWERED + call_rules.NEW_QUESTION)
    return bool(is_asking and run.parent and ends_at_a_question(run.parent))


def _settle(run: Run, found: Judgement) -> bool:
    fields = {**vars(found), "detail": printable(found.detail), "warnings": _warnings(run)}
    return bool(Trial.objects.filter(pk=run.trial_id or 0, outcome=STARTED).update(**fields))


def _ending(run: Run) -> Judgement:
    for outcome, start in (("stopped", call_rules.STOPPED), ("unanswered", call_rules.UNANSWERED)):
        if run.status == Status.CANCELLED and run.note.startswith(start):
            return Judgement(outcome, run.note.removeprefix(start))
    return Judgement(run.status, run.error or "")


def _warnings(run: Run) -> list[str]:
    """What may keep this fork from showing the effect of its variant."""
    notes = Log.objects.filter(run=run, kind="note", text__endswith=skipped_nodes.CHANGED_TOOL)
    nearest = Approval.objects.filter(run=run, decision="reuse").values_list("tool", flat=True)
    found = [
        *overrides.warnings(run),
        *(f'{it} To measure it, give it the rule "live".' for it in notes.values_list("text", flat=True)),
        *(f"{it} got the nearest recorded result, which was for another call." for it in nearest),
    ]
    return list(dict.fromkeys(found))
