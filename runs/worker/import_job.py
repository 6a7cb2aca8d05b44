"""Has an agent process turn a copied thread into runs, since that takes the user's classes."""

from __future__ import annotations

from typing import Any

from django.db import connection

from forkpoint.hosting import orders
from forkpoint.text import printable
from runs import policy
from runs.actions import inputs
from runs.actions.secret_sealer import Sealer
from runs.import_sources.threads import ThreadCopy
from runs.models import Agent, Run
from runs.worker import command_processes


def store(
    processes: command_processes.CommandProcesses, copy: ThreadCopy, agent: str, config: Any, context: Any
) -> tuple[list[Run], bool]:
    """The runs, the newest last, and whether they are new."""
    config = inputs.checked_config(config)
    config["configurable"] = {"thread_id": copy.thread, **config.get("configurable", {})}
    config, context = Sealer(agent).seal_together(config=config, context=context).values()
    with processes.process(agent, orders.Guard()) as process:
        label = Agent.objects.get(name=agent).label
        blank = Run(agent=agent, kind="langgraph", label=label, config=config, context=context)
        blank.required = policy.required()
        order = orders.Import(
            rows=vars(copy.rows),
            config=config,
            context=context,
            columns=_columns(blank),
            key=f"import {copy.fingerprint(agent, config, context)}",
            source=printable(copy.source),
            thread=printable(copy.thread),
        )
        keys, is_new = processes.ask(process, order)
    return [Run.objects.get(pk=key) for key in keys], is_new


def _columns(run: Run) -> dict[str, Any]:
    """What the agent process cannot know: the defaults that Django keeps."""
    fields = [it for it in Run._meta.concrete_fields if not it.has_db_default() and not it.primary_key]
    return {str(it.column): it.get_db_prep_save(getattr(run, it.attname), connection) for it in fields}
