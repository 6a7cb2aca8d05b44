"""The address at which people reach Forkpoint, where that is a proxy's."""

import os
import re
from urllib.parse import quote

from forkpoint.errors import InvalidError

_ADDRESS = re.compile(r"(https?)://([a-z0-9.-]+|\[[0-9a-f:]+\])(?::([1-9]\d{0,4}))?/?")
_USUAL_PORTS = {"http": "80", "https": "443"}


def sign_in_link(base: str, token: str) -> str:
    return f"{base}/?token={quote(token, safe='')}"


def public() -> str:
    """As a browser writes it in Origin. Empty if none is set."""
    given = os.environ.get("FORKPOINT_URL", "").strip().lower()
    if not given:
        return ""
    match = _ADDRESS.fullmatch(given)
    if not match or int(match[3] or 0) > 65535:
        raise InvalidError("FORKPOINT_URL is not of the form https://host or https://host:port. It can have no path.")
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" if port in (None, _USUAL_PORTS[scheme]) else f"{scheme}://{host}:{port}"
