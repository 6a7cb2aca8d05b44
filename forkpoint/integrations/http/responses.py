"""An HTTP response, and the form in which a call's result holds it, version 1.

That form has `status`, `headers`, and the decoded body as `json`, `text` or `bytes`. Its `wire` has what else a replay
needs: `reason`, `version`, the sizes of the `chunks`, how the JSON was spelt, and `is_cut` if the body stops short.
It has the request's `seconds` if another ran beside it. A request that was cancelled has only `cancelled_after` there.
A header that holds a credential, such as a cookie, is masked. `sealed` has its value, encrypted, under the masked line.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass, field, replace
from http.client import responses as reasons
from typing import Any

from forkpoint.errors import EditError
from forkpoint.integrations.http import bodies
from forkpoint.masking import SECRETS, masks
from forkpoint.masking.credentials import WITHHELD, Credentials, learn_from_response
from forkpoint.store.calls import WIRE
from forkpoint.values.stored_value import same_json

FORMAT = 1
STAND_IN = "withheld-by-forkpoint"  # for a credential whose value is not at hand, as in a run from a file
Headers = list[tuple[str, str]]
_BODY_KEYS = ("json", "text", "bytes")


@dataclass
class Response:
    status: int
    reason: str
    headers: Headers
    chunks: list[bytes] = field(default_factory=list)
    version: str = "HTTP/1.1"
    is_cut: bool = False  # the body stops where the agent stopped reading, or at the size limit


def header(headers: Headers, name: str) -> str:
    return next((value for key, value in headers if key.lower() == name), "")


def with_header(headers: Headers, name: str, value: str | None) -> Headers:
    """Changes it if it is there. None takes it out."""
    return [(key, value or old if key.lower() == name else old) for key, old in headers if key.lower() != name or value]


def shown_headers(headers: Headers) -> dict[str, Any]:
    credentials = Credentials()
    return bodies.grouped([(name, credentials.in_header(name, value)) for name, value in headers])


def to_stored(response: Response, as_text: bool = False) -> dict[str, Any]:
    """`as_text` is for a body that nobody will edit as JSON."""
    body = bodies.text_or_bytes(b"".join(response.chunks))
    wire: dict[str, Any] = {"format": FORMAT, "reason": response.reason, "version": response.version}
    wire |= {"chunks": " ".join(str(len(it)) for it in response.chunks[:-1]), "is_cut": response.is_cut}
    wire |= {"sealed": sealed} if (sealed := _sealed_headers(response.headers)) else {}
    stored = {"status": response.status, "headers": shown_headers(response.headers)}
    if isinstance(body, bytes):
        return {**stored, "bytes": body, WIRE: wire}
    if as_text or not (found := bodies.parsed_json(body)):
        return {**stored, "text": body, WIRE: wire}
    learn_from_response(found[0])
    if len(body) > bodies.LARGEST_JSON:
        return {**stored, "text": body, WIRE: wire}
    wire |= {"style": style} if (style := bodies.style_of(body, found[0])) else {"text": body}
    return {**stored, "json": found[0], WIRE: wire}


def from_typed(value: Any) -> dict[str, Any]:
    """What a person typed is the body of a 200, unless it has a `status` and only the other keys of a response."""
    if (
        isinstance(value, dict)
        and type(value.get("status")) is int
        and value.keys() <= {"status", "headers", *_BODY_KEYS}
    ):
        stored = dict(value)
    else:
        stored = {"status": 200, "text" if isinstance(value, str) else "json": value}
    kind = "application/json" if "json" in stored else "text/plain; charset=utf-8"
    return {"headers": {"Content-Type": kind}, **stored}


def from_stored(stored: Any) -> Response:
    """A person may have edited it."""
    if not isinstance(stored, dict) or "status" not in stored:
        stored = from_typed(stored)
    status, wire, headers = stored["status"], stored.get(WIRE) or {}, stored.get("headers") or {}
    if type(status) is not int or not 200 <= status <= 999:
        raise EditError("/status", "a response's status is a number from 200 to 999.")
    if not isinstance(headers, dict):
        raise EditError("/headers", "a response's headers are an object.")
    pairs = [
        (str(name), str(it)) for name, value in headers.items() for it in (value if type(value) is list else [value])
    ]
    if any(set(name + value) & set("\r\n") for name, value in pairs):
        raise EditError("/headers", "a header has no line break.")
    pairs = [(name, _unsealed(wire.get("sealed", {}).get(f"{name}: {value}", ""), value)) for name, value in pairs]
    body = _body(stored, wire)
    ends = [0, *itertools.accumulate(map(int, wire.get("chunks", "").split())), len(body)]
    chunks = [chunk for start, end in itertools.pairwise(ends) if (chunk := body[start:end])]
    reason = wire.get("reason", "")
    reason = reasons.get(status, "") if not reason or reason in reasons.values() else reason
    return Response(status, reason, pairs, chunks, wire.get("version", "HTTP/1.1"), bool(wire.get("is_cut")))


def as_sent(response: Response, method: str) -> Response:
    """With its body encoded as its headers say, and with the length of that."""
    if method == "HEAD" or response.status in (204, 304):
        return replace(response, chunks=[], is_cut=False)
    headers, chunks = response.headers, response.chunks
    if encoding := header(headers, "content-encoding").lower():
        if packed := bodies.encoded(encoding, chunks):
            chunks = packed
        elif encoding in ("br", "zstd"):
            headers = with_header(headers, "content-encoding", None)
    if not response.is_cut:
        headers = with_header(headers, "content-length", str(sum(map(len, chunks))))
    return replace(response, headers=headers, chunks=chunks)


def _sealed_headers(headers: Headers) -> dict[str, str]:
    """A live request that follows a recorded response needs the real cookie, or it would get another answer."""
    credentials = Credentials()
    shown = [(name, credentials.in_header(name, value), value) for name, value in headers if SECRETS.keys]
    hidden = {f"{name}: {masked}": value for name, masked, value in shown if masked != value}
    return {line: masks.mask_for(f"header sealed:{SECRETS.keys[0].seal(value)}") for line, value in hidden.items()}


def _unsealed(sealed: str, masked: str) -> str:
    opened = (
        key.open(proof) for _, proof in masks.SEALED.findall(sealed) for key in SECRETS.keys if key.has_made(proof)
    )
    return next(opened, None) or masked.replace(WITHHELD, STAND_IN)


def _body(stored: dict[str, Any], wire: dict[str, Any]) -> bytes:
    if "json" not in stored:
        body = stored.get("bytes", stored.get("text", ""))
        return bodies.as_bytes(body if isinstance(body, (str, bytes)) else bodies.spelt(body))
    if "text" in wire and same_json(bodies.parsed_json(wire["text"]), [stored["json"]]):
        return bodies.as_bytes(wire["text"])
    return bodies.as_bytes(bodies.spelt(stored["json"], wire.get("style")))
