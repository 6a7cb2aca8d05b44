"""Creates forks. An agent process checks and stores each one, since that takes the user's classes."""

from __future__ import annotations

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from django.db import connection, transaction

from forkpoint import errors
from forkpoint.approvals import policy
from forkpoint.edits import operations
from forkpoint.hosting import orders
from forkpoint.overrides import override
from forkpoint.replay import replay_options
from runs import jobs
from runs import policy as server_policy
from runs.actions import code_choice, context_sync, deletion, inputs
from runs.actions.secret_sealer import Sealer
from runs.models import Check, Checkpoint, Run, Status
from runs.queries import agents, recorded_programs, runs, stores, timeline

PATIENCE = 120


@dataclass(frozen=True)
class ForkChanges:
    edits: Any = field(default_factory=list)
    reroute: bool = False
    config: Any = None
    context: Any = None
    approve: Any = None  # what to hold besides what the parent held
    replay: dict[str, Any] = field(default_factory=replay_options.checked)  # made by `replay_options.checked`
    call: int | None = None  # the call whose result the edits change, in place of the state
    reply: int | None = None  # the call of a try, whose result stands in for that of `call`
    inherits: bool = True  # whether config and context add to the parent's, or take their place
    break_when: str | None = None  # in place of the parent's
    who: str = ""
    secrets: Any = field(default_factory=dict)  # what to use for those that cannot be put back
    overrides: Any = field(default_factory=list)  # of later model calls, after the parent's own
    code: str | None = None  # "recorded" or "today"; None makes the choice that the parent made


def sealed(parent: Run, changes: ForkChanges) -> ForkChanges:
    """The changes as they may be stored, with the parent's secrets where their masks were left in."""
    operations.parse(changes.edits)
    sealer = Sealer(parent.agent, parent)
    config = inputs.checked_fork_config({} if changes.config is None else changes.config, parent.config)
    given = sealer.seal_together(
        config=inputs.unmasked(config, parent.config), context=inputs.unmasked(changes.context, parent.context)
    )
    return replace(
        changes,
        **given,
        edits=sealer.seal_edits(changes.edits),
        replay=sealer.seal("stub", changes.replay),
        overrides=sealer.seal("override", override.checked(changes.overrides)),
        break_when=changes.break_when and sealer.mask(changes.break_when),
        secrets=inputs.checked_secret_choices(changes.secrets),
    )


def check_trust(run: Run) -> None:
    if not run.is_trusted:
        if not run.loaded_at:
            raise errors.ForbiddenError(
                "This run was recorded on another machine, and a fork runs what is in it as code. If you know the"
                " program that sent it, trust the run on its page."
            )
        raise errors.ForbiddenError(
            "This run came from a file, and a fork runs what is in it as code. If you know where the file is from,"
            " trust the run on its page, or load it with --trust."
        )


def preview(run: Run, number: int, changes: ForkChanges) -> dict[str, Any]:
    """What a fork would do. It stores nothing."""
    run = recorded_programs.as_of(run, number)
    row, changes = timeline.checkpoint(run, number), sealed(run, changes)
    with transaction.atomic():
        settings = {**_settings(run, changes), **code_choice.for_fork(run, number, changes.code)}
    return ask(replace(order_for(run, row, changes), settings=settings))


def fork(
    run: Run, number: int, changes: ForkChanges, paused: bool = False, adopt: Callable[[Run], None] | None = None
) -> Run:
    """`adopt` is given the draft, in the transaction that makes it."""
    draft, order = begin(run, number, changes, paused, adopt)
    try:
        ask(order)
    except errors.ForkpointError:
        if discard(draft):
            raise
    return runs.get(draft.id)


def begin(
    run: Run, number: int, changes: ForkChanges, paused: bool = False, adopt: Callable[[Run], None] | None = None
) -> tuple[Run, orders.CheckFork]:
    """The draft, and the order that makes a fork of it."""
    run = recorded_programs.as_of(run, number)
    row, changes = timeline.checkpoint(run, number), sealed(run, changes)
    check_trust(run)
    inputs.checked_break_when(changes.break_when)
    order = order_for(run, row, changes)
    with transaction.atomic():
        draft = make_draft(run, row, changes, paused and bool(row.next or row.scope or changes.reroute))
        if adopt:
            adopt(draft)
    status = Status.PAUSED if draft.pause else Status.QUEUED
    return draft, replace(order, run=str(draft.id), status=status)


@transaction.atomic
def discard(draft: Run) -> bool:
    """False if it has become a run after all."""
    found = Run.objects.filter(pk=draft.id, status=Status.DRAFT).update(is_deleted=True)
    deletion.purge(draft.id)
    return bool(found)


@transaction.atomic
def make_draft(parent: Run, row: Checkpoint, changes: ForkChanges, paused: bool) -> Run:
    among = Run.objects if changes.replay.get("is_test") else runs.visible()
    parent = runs.get(parent.id, among.select_for_update(no_key=True))  # so that it and its input stay meanwhile
    parent = recorded_programs.as_of(parent, row.number)
    code = code_choice.for_fork(parent, row.number, changes.code)
    sandbox_from, sandbox_kind = server_policy.sandbox_after(parent, row.number)
    return Run.objects.create(
        **{
            name: getattr(parent, name)
            for name in ("agent", "kind", "title", "input", "family", "breakpoints", "store_seed", "graphs")
        },
        **code,
        code=parent.code if code["recorded_code"] else "",
        sources=[[row.number + 1, code["recorded_code"], None]] if code["recorded_code"] else [],
        **_settings(parent, changes),
        approve=policy.combined(parent.approve, policy.checked({} if changes.approve is None else changes.approve)),
        required=server_policy.required(parent.required),
        sandbox_from=sandbox_from,
        sandbox_kind=sandbox_kind,
        given_paths=parent.given_paths,
        sees_direct_calls=parent.sees_direct_calls,
        executor=parent.executor,
        stream_tokens=parent.stream_tokens,
        label=agent.label if (agent := agents.known(parent.agent)) else parent.label,
        status=Status.DRAFT,
        replay={**changes.replay, "from_file": True} if _is_from_file(parent) else changes.replay,
        overrides=[*parent.overrides, *changes.overrides],
        secret_choices=changes.secrets,
        pause=paused,
        parent=parent,
        forked_at=row.number,
        forked_by=changes.who,
        break_when=parent.break_when if changes.break_when is None else changes.break_when.strip(),
        head=row.number,
        inherits=timeline.inheritance(parent, row.number),
        store_view=stores.view_at(row),
    )


def _is_from_file(run: Run) -> bool:
    return bool(run.loaded_at or run.replay.get("from_file"))


def _settings(parent: Run, changes: ForkChanges) -> dict[str, Any]:
    config, given = changes.config or {}, changes.context
    if not changes.inherits:
        return context_sync.in_step(parent, config, given, inherits=False)
    context = parent.context if given is None else inputs.merged(parent.context, given)
    return context_sync.in_step(parent, inputs.merged(parent.config, config), context, inherits=True)


def order_for(run: Run, row: Checkpoint, changes: ForkChanges) -> orders.CheckFork:
    """What an agent process needs in order to check a fork."""
    check_trust(run)
    if changes.call is not None:
        call = timeline.call(run, changes.call)
        if call.status not in ("finished", "failed"):
            raise errors.WrongMomentError(f"This call is {call.status}, so it has no result to edit.")
        if call.checkpoint != row.number:
            raise errors.InvalidError(f"A fork that edits this call starts from checkpoint {call.checkpoint}.")
    return orders.CheckFork(
        agent=run.agent,
        run=str(run.id),
        checkpoint=row.pk,
        edits=changes.edits,
        reroute=changes.reroute,
        call=changes.call,
        tools=list(changes.replay["by_tool"]),
        reply=changes.reply,
        models=[[it["model"], it["provider"]] for it in changes.overrides if "provider" in it],
        has_live_tools=changes.replay["tools"] == "live",
    )


@transaction.atomic
def send(order: orders.CheckFork | orders.Judge) -> Check:
    """The row gets the answer. Whoever reads that deletes it."""
    agents.forkable(order.agent)
    check = Check.objects.create(order=orders.to_json(order))
    jobs.enqueue_check(check, order.agent)
    return check


def ask(order: orders.CheckFork | orders.Judge) -> dict[str, Any]:
    check = send(order)
    try:
        reply = _wait(check, order.agent)
    finally:
        check.delete()
    if reply["event"] == "answered":
        return dict(reply["answer"])
    error = errors.ForkpointError(reply["error"])
    error.status, error.path, error.permission = reply["status"], reply.get("path"), reply.get("permission")
    raise error


def _wait(check: Check, agent: str) -> dict[str, Any]:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < PATIENCE:
        with connection.cursor() as cursor:  # plain SQL: building the query costs more than running it
            cursor.execute("select answer from runs_check where id = %s", [check.pk])
            (text,) = cursor.fetchone() or (None,)
        if text and (answer := json.loads(text)):
            return dict(answer)
        if waited > 2:
            agents.forkable(agent)  # its worker may have gone
        time.sleep(min(0.005 + waited / 30, 0.1))
    raise errors.UnavailableError(f"No worker checked the fork within {PATIENCE} s. Nothing was stored; try again.")
