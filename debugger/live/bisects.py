from __future__ import annotations

from debugger.live.consumers import PageConsumer
from debugger.showing import bisect_page
from forkpoint.store.postgres import notify_channels
from runs.experiments import results
from runs.models import Experiment


class BisectConsumer(PageConsumer):
    pace = 0.25

    def listens_to(self) -> list[str]:
        self._found = results.matching(kind=Experiment.BISECT).filter(pk=self.scope["url_route"]["kwargs"]["key"])
        family = self._found.values_list("run__family", flat=True).first()
        return [notify_channels.family_group(family), notify_channels.AGENTS]

    def news(self) -> str:
        experiment = self._found.first()
        return self.region("search", "bisects/results.html", bisect_page.context(experiment) if experiment else {})
