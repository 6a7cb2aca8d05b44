"""Who sends a request, as far as its tokens and cookies tell.

Each credential is described by a fingerprint of its value, and one of its origin if that is known: a variable of the
environment, a sign-in, or the subject of a JWT. A new value of the same origin is the same sender.
"""

from __future__ import annotations

import base64
import json
import os
import re

from forkpoint.integrations.http import bodies
from forkpoint.integrations.http.responses import Headers, Response
from forkpoint.masking import SECRETS, masks, setting_names
from forkpoint.recording.requests import CallRequest

_CREDENTIAL = re.compile(r"(?i)authorization|(?!proxy).*(auth|token|api.?key|secret|passw|session|jwt|-key)(?!or).*")
_FOR_ONE_REQUEST = re.compile(r"(?i)sig|date|time|nonce|idempot|csrf|xsrf|page|next|cursor|continu|security-token")
_SIGNER = re.compile(r"(?:Credential=|oauth_token=\"|username=\"|keyId=\")([^/\",]+)")
_JWT = re.compile(r"eyJ[\w-]+\.([\w-]+)\.[\w-]*")
_DRAWN_CLAIMS = ("exp", "iat", "nbf", "jti", "nonce", "auth_time", "sid", "uti", "aio", "rh")
_MOST_ISSUED = 1000
_issued: dict[int, str] = {}  # by the hash of a token or a cookie, what was asked in order to get it


def of(headers: Headers, in_request: dict[str, str]) -> list[list[str]] | None:
    """`in_request` are the credentials of its URL and its body, by their masks."""
    if not SECRETS.keys:
        return None
    values = [it for name, value in headers for it in _in_header(name, value)]
    values += [it for mask, it in in_request.items() if not _FOR_ONE_REQUEST.search(mask)]
    return [[SECRETS.keys[0].proof(it) for it in (value, *_origins(value))] for value in dict.fromkeys(values) if value]


def note_issued(request: CallRequest, response: Response) -> None:
    """The response is to a sign-in, which every process makes anew."""
    asked = masks.MASK.sub("", json.dumps(request.content, sort_keys=True, default=str))
    origin = ascii([asked, [it[-1] for it in request.given.get("sender") or ()]])
    body = b"".join(response.chunks)
    texts = [it for data in bodies.parsed_json(body) for _, _, it in setting_names.texts_in(data, "", "")]
    texts = texts or [body[:4000].decode(errors="replace").strip()]
    for name, value in response.headers:
        texts += _in_header("cookie", value.partition(";")[0]) if name.lower() == "set-cookie" else [value]
    _issued.update(dict.fromkeys(map(hash, texts), origin))
    for old in list(_issued)[:-_MOST_ISSUED]:
        _issued.pop(old, None)


def _in_header(name: str, value: str) -> list[str]:
    if name.lower() == "cookie":
        pairs = (it.strip().partition("=") for it in value.split(";"))
        return [text for key, _, text in pairs if not _FOR_ONE_REQUEST.search(key)]
    if not _CREDENTIAL.fullmatch(name) or _FOR_ONE_REQUEST.search(name):
        return []
    if signer := _SIGNER.search(value):
        return [signer[1]]
    scheme, _, rest = value.rpartition(" ")
    return _decoded(rest).split(":", 1) if scheme.lower() == "basic" and _decoded(rest) else [rest]


def _origins(value: str) -> list[str]:
    if variable := min((name for name, it in os.environ.items() if it == value), default=None):
        return [f"${variable}"]
    if origin := _issued.get(hash(value)):
        return [origin]
    if (token := _JWT.fullmatch(value)) and isinstance(claims := [*bodies.parsed_json(_decoded(token[1])), 0][0], dict):
        return [json.dumps({name: it for name, it in claims.items() if name not in _DRAWN_CLAIMS}, sort_keys=True)]
    return []


def _decoded(text: str) -> str:
    try:
        return base64.urlsafe_b64decode(text + "==").decode()
    except ValueError:
        return ""
