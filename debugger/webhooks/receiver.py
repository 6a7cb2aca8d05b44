"""One signed POST, as https://www.standardwebhooks.com describes it."""

from __future__ import annotations

import asyncio
import base64
import hmac
import os
import time
from dataclasses import dataclass

import httpx

from forkpoint.errors import InvalidError

TIMEOUT = 15
_MAKE_ONE = 'Make one with: echo "whsec_$(openssl rand -base64 32)"'


@dataclass(frozen=True, repr=False)
class Receiver:
    url: str
    key: bytes

    def post(self, name: str, body: bytes) -> str | None:
        """What went wrong, or None. It never quotes the URL, which may hold a secret."""
        try:
            # One limit for the whole exchange: httpx's own start again with each byte.
            status = asyncio.run(asyncio.wait_for(self._exchange(self._headers(name, body), body), TIMEOUT))
        except TimeoutError:
            return f"the receiver did not answer in {TIMEOUT} s"
        except httpx.HTTPError as error:
            return f"{type(error).__name__}: {error}"
        return None if 200 <= status < 300 else f"the receiver answered {status}"

    def _headers(self, name: str, body: bytes) -> dict[str, str]:
        now = str(int(time.time()))
        signature = base64.b64encode(hmac.digest(self.key, f"{name}.{now}.".encode() + body, "sha256")).decode()
        return {
            "content-type": "application/json",
            "user-agent": "Forkpoint",
            "webhook-id": name,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{signature}",
        }

    async def _exchange(self, headers: dict[str, str], body: bytes) -> int:
        async with (
            httpx.AsyncClient(timeout=None, follow_redirects=False) as client,
            client.stream("POST", self.url, headers=headers, content=body) as response,
        ):
            return response.status_code


def configured() -> Receiver | None:
    url = os.environ.get("FORKPOINT_WEBHOOK_URL", "").strip()
    if not url:
        return None
    if not _is_url(url):
        raise InvalidError("FORKPOINT_WEBHOOK_URL is not of the form https://host/path.")
    return Receiver(url, _key(os.environ.get("FORKPOINT_WEBHOOK_SECRET", "").strip()))


def _is_url(text: str) -> bool:
    try:
        url = httpx.URL(text)
        return url.scheme in ("http", "https") and bool(url.host) and " " not in text and 0 <= (url.port or 0) < 65536
    except (httpx.InvalidURL, ValueError):
        return False


def _key(secret: str) -> bytes:
    if not secret:
        raise InvalidError(f"FORKPOINT_WEBHOOK_URL needs FORKPOINT_WEBHOOK_SECRET, to sign with. {_MAKE_ONE}")
    encoded = secret.removeprefix("whsec_")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        key = b""
    if encoded == secret or len(key) < 24:
        raise InvalidError(f"FORKPOINT_WEBHOOK_SECRET is not whsec_ and then 24 bytes or more in base64. {_MAKE_ONE}")
    return key
