"""Brings the replies of a call's tries as they come."""

from __future__ import annotations

from debugger.live.consumers import PageConsumer
from debugger.showing import try_page
from forkpoint.errors import ForkpointError
from forkpoint.store.postgres import notify_channels
from runs.experiments import tries
from runs.queries import runs


class TriesConsumer(PageConsumer):
    pace = 0.25

    def listens_to(self) -> list[str]:
        self._key, self._call = map(self.scope["url_route"]["kwargs"].get, ("key", "number"))
        family = runs.visible().filter(pk=self._key).values_list("family", flat=True).first()
        return [notify_channels.family_group(family)]

    def news(self) -> str:
        try:
            run = runs.get(self._key)
            context = try_page.listed(run, tries.model_call(run, self._call))
        except ForkpointError:
            context = {}
        return self.region("tries", "tries/list.html", context)
