"""The inputs that are saved for an agent."""

from __future__ import annotations

import json

from django.db.models import QuerySet

from forkpoint.errors import InvalidError, NotFoundError, nearest
from forkpoint.text import printable
from forkpoint.values.blobs import digest
from runs.models import Agent, SavedInput
from runs.queries import runs


def listed(agent: str) -> QuerySet[SavedInput]:
    return SavedInput.objects.filter(agent=agent).defer("input", "options").order_by("name")


def named(agent: str, name: str) -> SavedInput:
    if found := SavedInput.objects.filter(agent=agent, name=printable(name)).first():
        return readable(found)
    raise NotFoundError(f"There is no saved input {name!r:.120}. {nearest(name, [it.name for it in listed(agent)])}")


def get(key: object) -> SavedInput:
    if found := SavedInput.objects.filter(pk=runs.as_id(key)).first():
        return found
    raise NotFoundError("That saved input has just been replaced or deleted. Nothing was done.")


def schemas_of(agent: Agent) -> str:
    return digest(json.dumps([agent.description.get(part) for part in ("input", "context", "keys")]).encode())


def readable(saved: SavedInput) -> SavedInput:
    if saved.format > SavedInput.FORMAT:
        raise InvalidError(f"A newer release of Forkpoint saved {saved.name!r}. Upgrade to use it.")
    return saved
