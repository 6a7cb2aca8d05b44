from __future__ import annotations

import json

from django.core.serializers.json import DjangoJSONEncoder
from django.urls import reverse

from debugger.api import items
from debugger.webhooks.models import Event
from runs.models import Approval, Run

VERSION = 1

_AS_IT_WAS = "select row.* from webhooks_event e, jsonb_populate_record(null::runs_{0}, e.{0}) row where e.id = %s"


def of(event: Event, base: str) -> bytes:
    run = Run.objects.raw(_AS_IT_WAS.format("run"), [event.id])[0]
    item: object
    if event.type == "approval.created":
        approval = Approval.objects.raw(_AS_IT_WAS.format("approval"), [event.id])[0]
        approval.run = run
        item, path = items.approval(approval), reverse("decide", args=[approval.id])
    else:
        item, path = items.run(run), reverse("run", args=[run.id])
    body = {"version": VERSION, "type": event.type, "timestamp": event.created_at, "link": base + path, "data": item}
    return json.dumps(body, cls=DjangoJSONEncoder).encode()
