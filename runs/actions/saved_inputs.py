"""Saves, replaces and deletes an agent's named inputs."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from django.db import IntegrityError, transaction

from forkpoint.approvals import policy
from forkpoint.errors import InvalidError, WrongMomentError
from forkpoint.store.runs import OS
from forkpoint.text import printable
from runs import notify
from runs.actions import given_files, inputs
from runs.actions.new_runs import RunOptions, sandbox_for
from runs.actions.secret_sealer import Sealer
from runs.models import SavedInput
from runs.queries import agents, saved_inputs

LONGEST_NAME, MOST = 80, 200


@transaction.atomic
def save(agent: str, name: str, input: Any, options: RunOptions, who: str) -> SavedInput:
    """It is checked and sealed as for a new run."""
    found, name = agents.runnable(agent), " ".join(name.split())
    if not 0 < len(name) <= LONGEST_NAME:
        raise InvalidError(f"Give it a name of 1 to {LONGEST_NAME} characters.")
    if SavedInput.objects.filter(agent=found.name).count() >= MOST:
        raise InvalidError(f"An agent keeps at most {MOST} saved inputs. Delete one first.")
    inputs.check_input(found, input)
    if given_files.checked(options.files, sandbox_for(found, options) == OS).uploads:
        raise InvalidError("A saved input keeps no upload. Put the file in the project, and name it under Files.")
    sealer, config = Sealer(found.name), inputs.checked_config({} if options.config is None else options.config)
    sealer.recall([config, options.context, input])
    typed = sealer.seal_together(config=config, context=options.context, input=input)
    checked = replace(
        options,
        config=typed["config"],
        context=typed["context"],
        approve=policy.checked({} if options.approve is None else options.approve),
        breakpoints=inputs.checked_breakpoints([] if options.breakpoints is None else options.breakpoints),
        break_when=sealer.mask(inputs.checked_break_when(options.break_when)),
    )
    name = printable(sealer.mask(name))
    try:
        saved = SavedInput.objects.create(
            agent=found.name,
            name=name,
            format=SavedInput.FORMAT,
            title=inputs.title_of(typed["input"]),
            input=typed["input"],
            options=vars(checked),
            schemas=saved_inputs.schemas_of(found),
            saved_by=who,
        )
    except IntegrityError:
        raise WrongMomentError(f"{name!r} is taken. Choose another name, or press Replace beside that one.") from None
    notify.agents_changed()
    return saved


@transaction.atomic
def save_in_place_of(old: SavedInput, input: Any, options: RunOptions, who: str) -> SavedInput:
    """If the new one is refused, the old one stays."""
    delete(old)
    return save(old.agent, old.name, input, options, who)


def delete(saved: SavedInput) -> None:
    if not SavedInput.objects.filter(pk=saved.pk).delete()[0]:
        raise WrongMomentError(f"Someone has just replaced or deleted {saved.name!r}. Nothing was done.")
    notify.agents_changed()
