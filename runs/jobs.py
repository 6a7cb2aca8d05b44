"""The two kinds of job. Each agent has its own queues, so a worker takes only what it can run."""

import hashlib

from procrastinate.contrib.django import app

from runs.models import Check, Run

RUN = "run"
CHECK = "check"


def queue(job: str, agent: str) -> str:
    # A queue's name becomes part of a NOTIFY channel, which holds 63 bytes.
    return f"{job}-{hashlib.sha256(agent.encode()).hexdigest()[:16]}"


def enqueue_run(run: Run) -> None:
    app.configure_task(RUN, queue=queue(RUN, run.agent)).defer(run=str(run.id))


def enqueue_check(check: Check, agent: str) -> None:
    app.configure_task(CHECK, queue=queue(CHECK, agent)).defer(check=check.pk)
