"""The sockets of the inbox, and of the count in every page's header."""

from __future__ import annotations

import contextlib
from uuid import UUID

from django.utils.dateparse import parse_datetime

from debugger.live.consumers import PageConsumer
from debugger.showing import inbox
from debugger.showing.cards import Card
from forkpoint.store.postgres import notify_channels
from runs.queries import approvals, runs


class CountConsumer(PageConsumer):
    pace = 0.5

    def listens_to(self) -> list[str]:
        return [notify_channels.APPROVALS]

    def news(self) -> str:
        return self.region("waiting", "approvals/count.html", {})


class InboxConsumer(PageConsumer):
    """With `only`, it follows one approval."""

    pace = 0.1

    def listens_to(self) -> list[str]:
        self._shown: list[UUID] = []
        with contextlib.suppress(ValueError):
            if (since := parse_datetime(self.query.get("since", ""))) and since.tzinfo:
                decided = approvals.visible().filter(decided_at__gte=since)
                decided = decided if self._sees_forks() else approvals.of_originals(decided)
                decided = decided if "forks" in self.query else decided.filter(run__trial=None)
                self._shown = list(decided.reverse().values_list("id", flat=True)[: inbox.MOST_SHOWN])
        return [notify_channels.APPROVALS, notify_channels.AGENTS]

    def news(self) -> str:
        if only := self.query.get("only"):
            cards = [Card(approval) for approval in approvals.visible().filter(pk=runs.as_id(only))]
            return self.region("cards", "approvals/cards.html", {"cards": cards, "is_whole": True})
        assert self.person
        context = inbox.context(self.person, self.query, self._shown)
        self._shown = [card.approval.id for card in context["cards"]]
        return self.region("cards", "approvals/cards.html", context) + self.region(
            "rest", "approvals/rest.html", context
        )

    def _sees_forks(self) -> bool:
        return "forks" in self.query or bool(self.person and self.person.may_develop)
