"""Refuses a request that is too large as it arrives. Django would first write all of it to a file."""

from __future__ import annotations

import json
from typing import Any

from django.conf import settings

TOO_LARGE = f"A request may hold at most {settings.DATA_UPLOAD_MAX_MEMORY_SIZE >> 20} MB."


def bounded(application: Any) -> Any:
    async def serve(scope: Any, receive: Any, send: Any) -> None:
        largest, received = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, 0
        if int(dict(scope["headers"]).get(b"content-length", 0)) > largest:
            await _refuse(scope, send)
            return

        async def counting() -> Any:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received <= largest:
                return message
            await _refuse(scope, send)
            return {"type": "http.disconnect"}

        await application(scope, counting, send)

    return serve


async def _refuse(scope: Any, send: Any) -> None:
    is_from_script = scope["path"].startswith("/api/") or b"hx-request" in dict(scope["headers"])
    kind, body = (
        (b"application/json", json.dumps({"detail": TOO_LARGE})) if is_from_script else (b"text/plain", TOO_LARGE)
    )
    await send({"type": "http.response.start", "status": 413, "headers": [(b"content-type", kind)]})
    await send({"type": "http.response.body", "body": body.encode()})
