"""Sends a step's HTTP requests through the call wrapper."""

from __future__ import annotations

from forkpoint.integrations.http import aiohttp_hooks, aws_signing, http_client_hooks, httpx_hooks
from forkpoint.integrations.patches import Patches

PATCHES = Patches()


def install() -> None:
    PATCHES.install(httpx_hooks.patch, http_client_hooks.patch, aiohttp_hooks.patch, aws_signing.patch)


def uninstall() -> None:
    PATCHES.undo()
