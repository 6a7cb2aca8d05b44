"""The inbox, for its first paint and for its socket."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import QueryDict

from debugger.accounts.roles import Person
from debugger.showing.cards import Card
from runs.models import Approval
from runs.queries import approvals

MOST_SHOWN = 30


def waiting_for(person: Person) -> QuerySet[Approval]:
    """A fork is a developer's experiment, so others see its approvals only if they ask."""
    pending = approvals.pending().filter(run__trial=None)  # an experiment's page has those of its many forks
    return pending if person.may_develop else approvals.of_originals(pending)


def context(person: Person, query: QueryDict, shown: Sequence[UUID] = ()) -> dict[str, Any]:
    """A card that was shown keeps its place once it is decided, so that nothing moves under a thumb."""
    pending = approvals.pending() if "forks" in query else waiting_for(person)
    first, count = list(pending[:MOST_SHOWN]), pending.count()
    closed = approvals.visible().filter(pk__in=shown[-10 * MOST_SHOWN :]).exclude(pk__in=[it.pk for it in first])
    found = sorted([*first, *closed], key=lambda it: (it.created_at, it.position, it.id))
    return {
        "cards": [Card(approval) for approval in found],
        "count": count,
        "more": count - len(first),
        "hidden": approvals.pending().count() - count,
        "warnings": approvals.unmatched_anywhere(),
    }
