from __future__ import annotations

import time

from debugger.live.consumers import PageConsumer
from debugger.showing import compare_page
from forkpoint.errors import NotFoundError
from forkpoint.store.postgres import notify_channels
from runs.comparing.comparison import Comparison
from runs.queries import runs

LEAST_PAUSE = 0.25


class CompareConsumer(PageConsumer):
    def listens_to(self) -> list[str]:
        self._stamp, self._parts = self.query.get("seen"), set[str]()
        return [notify_channels.run_group(runs.as_id(self.query.get(side))) for side in "ab"]

    def news(self) -> str:
        try:
            comparison = Comparison(*(runs.get(self.query.get(side)) for side in "ab"))
        except NotFoundError:
            return self.region("verdict", "compare/deleted.html", {})
        self.pace = LEAST_PAUSE
        if self._stamp == (stamp := compare_page.stamp(comparison)):  # as for each token that streams
            return ""
        self._stamp, started = stamp, time.monotonic()
        context = compare_page.heading(comparison)
        regions = [self.region("verdict", "compare/verdict.html", context)]
        for side in context["summaries"]:
            name = f"side-{side['letter'].lower()}"
            regions.append(self.region(name, "compare/summary.html", {**context, "side": side, "run": side["run"]}))
        if self.query.get("view") == compare_page.CONVERSATIONS:
            talks = compare_page.conversations(comparison, self.query)
            regions.append(self.region("talks", "compare/conversations.html", talks))
        else:
            parts = compare_page.parts(comparison, sent=self._parts)
            self._parts = {it.id for it in parts}
            regions.append(self.region("pairs", "compare/parts.html", {**context, "parts": parts}))
        self.pace = max(LEAST_PAUSE, 2 * (time.monotonic() - started))  # two long runs must not take up a core
        return "".join(regions)
