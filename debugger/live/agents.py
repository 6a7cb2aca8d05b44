from __future__ import annotations

from debugger.live.consumers import PageConsumer
from debugger.showing import agent_page
from forkpoint.store.postgres import notify_channels


class AgentPageConsumer(PageConsumer):
    def listens_to(self) -> list[str]:
        return [notify_channels.AGENTS]

    def news(self) -> str:
        context = agent_page.context(self.query.get("agent"), self.query.get("saved", ""))
        return self.region("agents", "agents/all.html", context)
