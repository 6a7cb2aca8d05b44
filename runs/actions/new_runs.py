"""Starts runs, and gives a finished run another turn."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from typing import Any, Literal

from django.db import connection, transaction

from forkpoint.approvals import policy
from forkpoint.errors import InvalidError
from forkpoint.hosting import sandbox_setting
from forkpoint.replay import replay_options
from forkpoint.store.runs import MONTY, OS
from forkpoint.text import printable
from runs import jobs, notify
from runs import policy as server_policy
from runs.actions import given_files, inputs, value_store
from runs.actions.row_locks import locked
from runs.actions.secret_sealer import Sealer
from runs.models import Agent, Run, Status
from runs.queries import agents

LONGEST_KEY = 255


@dataclass(frozen=True)
class RunOptions:
    context: Any = None
    config: Any = None
    paused: bool = False
    breakpoints: Any = None
    approve: Any = None
    break_when: str | None = None
    sandbox: bool | Literal["os"] = False
    files: Any = None
    stream_tokens: bool | None = None


@transaction.atomic
def start_once(key: str | None, agent: str, input: Any, options: RunOptions, is_guarded: bool) -> tuple[Run, bool]:
    """The run with this key, and whether it is new."""
    if key is not None:
        if not 0 < len(key) <= LONGEST_KEY or printable(key) != key:
            raise InvalidError(f"key is text of 1 to {LONGEST_KEY} characters.")
        with connection.cursor() as cursor:
            cursor.execute("select pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"key {key}"])
        if earlier := Run.objects.filter(key=key).first():
            return earlier, False
    return start(agent, input, options, key, is_guarded), True


@transaction.atomic
def start(agent: str, input: Any, options: RunOptions, key: str | None = None, is_guarded: bool = False) -> Run:
    """One that `is_guarded` asks before a call that can change something, as a fork does before a new one."""
    found = agents.runnable(agent)
    if found.is_recorded:
        raise InvalidError(f"{found.name} is recorded from a program. Run that program, or fork one of its runs.")
    inputs.check_input(found, input)
    sandbox = sandbox_for(found, options)
    given = given_files.checked(options.files, sandbox == OS)
    sealer, config = Sealer(found.name), inputs.checked_config({} if options.config is None else options.config)
    sealer.recall([config, options.context, input])  # a secret that came sealed may also be typed out
    typed, family = sealer.seal_together(config=config, context=options.context, input=input), uuid.uuid4()
    cell = value_store.store(typed["input"])
    run = Run.objects.create(
        id=family,
        family=family,
        key=key,
        agent=found.name,
        kind=found.kind,
        label=found.label,
        config=typed["config"],
        context=typed["context"],
        input=cell,
        title=inputs.title_of(typed["input"]),
        pending=cell,
        approve=policy.checked({} if options.approve is None else options.approve),
        required=server_policy.required(),
        replay=replay_options.checked() if is_guarded else {},
        sandbox_from=0 if sandbox else None,
        sandbox_kind=sandbox or MONTY,
        given_paths=given.paths,
        stream_tokens=options.stream_tokens,
        status=Status.QUEUED,
        pause=options.paused,
        breakpoints=inputs.checked_breakpoints([] if options.breakpoints is None else options.breakpoints),
        break_when=sealer.mask(inputs.checked_break_when(options.break_when)),
    )
    given_files.store(run, given.uploads, sealer.secrets)
    jobs.enqueue_run(run)
    notify.run_changed(run)
    return run


def take_another_turn(run: Run, input: Any) -> Run:
    with locked(run, "take another turn", Status.FINISHED) as run:
        found = (agents.get if run.recorded_code else agents.runnable)(run.agent)  # today's need not load for it
        inputs.check_input(Agent(name=run.agent, kind=run.kind) if run.recorded_code else found, input)
        run.sandbox_from, run.sandbox_kind = server_policy.sandbox_after(run, run.head)
        _check_sandbox(found, run.sandbox_kind if run.is_sandboxed else "")
        value_store.add_turn(run, Sealer(run.agent, run).seal("input", input))
        run.outcome, run.pause = "", False
        run.status, run.required = Status.QUEUED, server_policy.required(run.required)
        jobs.enqueue_run(run)
    return run


def sandbox_for(agent: Agent, options: RunOptions) -> str:
    """The kind that a new run gets. Empty for none."""
    kind = sandbox_setting.chosen(options.sandbox)
    _check_sandbox(agent, kind)
    return kind


def _check_sandbox(agent: Agent, kind: str) -> None:
    if problem := agent.description.get("sandbox_problems", {}).get(kind):
        raise InvalidError(problem)
