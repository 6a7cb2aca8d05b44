from __future__ import annotations

from debugger.live.consumers import PageConsumer
from debugger.showing import experiment_page
from forkpoint.errors import NotFoundError
from forkpoint.store.postgres import notify_channels
from runs.experiments import results


class ExperimentConsumer(PageConsumer):
    pace = 0.25

    def listens_to(self) -> list[str]:
        self._key = self.scope["url_route"]["kwargs"]["key"]
        rows = results.matching().filter(pk=self._key).values_list("run__family", "trials__parent__family")
        families = {family for row in rows.order_by().distinct() for family in row if family}
        return [*map(notify_channels.family_group, families), notify_channels.AGENTS]

    def news(self) -> str:
        try:
            context = experiment_page.context(results.get(self._key))
        except NotFoundError:
            context = {}
        return self.region("experiment", "experiments/results.html", context)
