from __future__ import annotations

import uuid
from typing import Any

from django.db import transaction

from runs import jobs, notify
from runs.actions import inputs
from runs.actions.locking import locked
from runs.models import Run, Status
from runs.queries import agents


@transaction.atomic
def start(
    agent: str, input: Any, context: Any = None, config: Any = None, paused: bool = False, breakpoints: Any = None
) -> Run:
    found = agents.runnable(agent)
    inputs.check_input(found, input)
    key = uuid.uuid4()
    run = Run.objects.create(
        id=key,
        family=key,
        agent=found.name,
        kind=found.kind,
        label=found.label,
        title=inputs.title_of(input),
        input=input,
        pending={"input": input},
        context=context,
        config=inputs.checked_config({} if config is None else config),
        status=Status.QUEUED,
        pause=paused,
        breakpoints=inputs.checked_breakpoints([] if breakpoints is None else breakpoints),
    )
    jobs.enqueue_run(run)
    notify.run_changed(run)
    return run


def take_another_turn(run: Run, input: Any) -> Run:
    with locked(run, "take another turn", Status.FINISHED) as run:
        inputs.check_input(agents.runnable(run.agent), input)
        run.pending, run.output, run.outcome, run.pause = {"input": input}, None, "", False
        run.status = Status.QUEUED
        jobs.enqueue_run(run)
    return run
