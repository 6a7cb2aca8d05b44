"""What a web process does before it answers."""

from __future__ import annotations

import os
import secrets
from pathlib import Path

from debugger import address
from debugger.accounts import recording_rate
from debugger.commands import data, projects
from debugger.webhooks import receiver


def check_settings() -> None:
    """So that a wrong one is refused before anything starts."""
    address.public()
    receiver.configured()
    recording_rate.megabytes_a_minute()


def start(folder: Path, is_shared: bool, own_address: str) -> tuple[str, str]:
    """Gives the address for links, and the owner's token. Django must be set up."""
    from django.db import connection

    from debugger.accounts import keys

    token = data.given_token()
    if not token:
        if os.environ.get("FORKPOINT_TOKEN"):
            print("FORKPOINT_TOKEN is a person's API token, so it is not used as the owner's.", flush=True)
        token = keys.agreed("owner's token", secrets.token_urlsafe(24)) if is_shared else data.token(folder)
    keys.adopt(token)
    if not is_shared:
        projects.follow(folder)

    from debugger.webhooks import outbox
    from runs import periodic_tasks

    base = address.public() or own_address
    periodic_tasks.start(*outbox.open_for(receiver.configured(), base))
    connection.close()
    return base, token
