"""Checks a fork whose state may hold a secret that cannot be put back. The user edits it out, or says what to use."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from forkpoint.errors import MissingSecretError
from forkpoint.forking.fork import Fork
from forkpoint.forking.fork_request import ForkRequest
from forkpoint.hosting.loading.agent_setup import LoadedAgent
from forkpoint.masking import RESTORER, SECRETS
from forkpoint.masking.restorer import CHOICES, MASK
from forkpoint.store.postgres.connection import Database


def check(
    database: Database, opened: LoadedAgent, row_id: int, order: ForkRequest
) -> tuple[Fork, list[dict[str, Any]]]:
    """The fork, and for a preview the secrets that need a choice. A fork that lacks such a choice is refused."""
    if order.is_preview:
        RESTORER.choices = {}
    with RESTORER.standing_in() as gone:
        fork = Fork.check(database, opened, row_id, order)
    if not gone:
        return fork, []
    cells = [fork.edited.state, *(other.mark.state for other, _ in fork.around.checkpoints)]
    with RESTORER.standing_in() as left:
        for cell in [*cells, *([fork.answer.result] if fork.answer else [])]:
            for parts in database.read(cell).texts_with_secrets():
                RESTORER.join(parts)
    missing = [_item(name, gone.get(name, error).reason) for name, error in left.items()]
    if missing and not order.is_preview:
        raise MissingSecretError(missing[0]["name"], _question(**missing[0]))
    return replace(fork, edited=replace(fork.edited, untouched={})), missing  # those values may hold stand-ins


def _item(name: str, reason: str) -> dict[str, Any]:
    return {"name": name, "reason": reason, "choices": list(CHOICES) if SECRETS.today(name) else [MASK]}


def _question(name: str, reason: str, choices: list[str]) -> str:
    options = " or ".join(json.dumps({name: choice}) for choice in choices)
    return f"{reason} To fork without it, edit the text that holds it, or say what to use: send `secrets` as {options}."
