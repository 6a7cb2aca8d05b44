from typing import Any

from channels.routing import ProtocolTypeRouter, URLRouter
from channels.sessions import SessionMiddlewareStack
from django.core.asgi import get_asgi_application
from django.urls import path, re_path

from debugger import uploads
from debugger.live import agents, approvals, bisects, compare, consumers, experiments, socket_access, tries

SOCKETS: list[Any] = [
    path("ws/runs/", consumers.RunsConsumer.as_asgi()),
    path("ws/runs/<uuid:key>/", consumers.RunConsumer.as_asgi()),
    path("ws/runs/<uuid:key>/calls/<int:number>/", tries.TriesConsumer.as_asgi()),
    path("ws/experiments/<uuid:key>/", experiments.ExperimentConsumer.as_asgi()),
    path("ws/bisects/<uuid:key>/", bisects.BisectConsumer.as_asgi()),
    path("ws/agents/", agents.AgentPageConsumer.as_asgi()),
    path("ws/compare/", compare.CompareConsumer.as_asgi()),
    path("ws/approvals/", approvals.InboxConsumer.as_asgi()),
    path("ws/approvals/count/", approvals.CountConsumer.as_asgi()),
    re_path("", consumers.NoConsumer.as_asgi()),
]
application = ProtocolTypeRouter(
    {
        "http": uploads.bounded(get_asgi_application()),
        "websocket": SessionMiddlewareStack(socket_access.admitting(URLRouter(SOCKETS))),
    }
)
