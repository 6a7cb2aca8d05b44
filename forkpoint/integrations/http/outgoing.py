"""An HTTP request that a step is about to send, and the call that it is."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import SplitResult, urlsplit

from forkpoint.cached_attribute import cached_property
from forkpoint.errors import EditError
from forkpoint.integrations.http import bodies, responses, senders
from forkpoint.integrations.http.responses import Headers, header
from forkpoint.masking import SECRETS
from forkpoint.masking.credentials import Credentials
from forkpoint.recording.requests import CallRequest
from forkpoint.store import call_names
from forkpoint.store.calls import LARGEST_BODY, CallKind
from forkpoint.values.blobs import digest

# With these, one URL and body can ask for different things. No other header counts.
_DECIDING_HEADER = re.compile(
    r"(?i)range|soapaction|x-amz-target|x-http-method-override|accept-language"
    r"|(.+-)?(tenant|account|org|organi[sz]ation|workspace|customer|user)(-?id)?"
)
_ONCE_ONLY = re.compile(r"(?i)idempotency.?(key|token)|nonce")
_EDITABLE = ("json", "form", "text")
_SIGN_IN = re.compile(r"(?i)/(o?auth|authenticate|(access_?)?token|log_?in|sign[_-]?in|sessions?)/?$")
_ABOUT_A_TOKEN = re.compile(r"(?i)scope|audience|resource|service|client|user|expir|ttl|lifetime|duration")
_METADATA_SERVERS = ("169.254.169.254", "169.254.170.2", "metadata.google.internal")
_UNREAD = f"its body, which is a stream or has more than {LARGEST_BODY >> 20} MB"


@dataclass(frozen=True)
class Outgoing:
    method: str
    url: str
    headers: Headers
    body: bytes | None  # None if it is not read

    @cached_property
    def address(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def host(self) -> str:
        """With its port, unless that is the usual one."""
        usual = ":443" if self.address.scheme == "https" else ":80"
        return self.address.netloc.rpartition("@")[2].lower().removesuffix(usual)

    @property
    def target(self) -> str:
        return (self.address.path or "/") + (f"?{self.address.query}" if self.address.query else "")

    @property
    def provider(self) -> str:
        return f"{self.address.scheme}://{self.address.hostname}"

    @cached_property
    def content(self) -> dict[str, Any]:
        return bodies.of_request(header(self.headers, "content-type"), self.body) if self.body else {}

    @cached_property
    def credentials(self) -> Credentials:
        return Credentials()

    @cached_property
    def shown_url(self) -> str:
        return self.credentials.in_url(f"{self.address.scheme}://{self.host}{self.target}")

    def gets_token(self) -> bool:
        """Whether it exchanges credentials for a token or a session. A recorded one would have expired."""
        fields = self.content.get("json", self.content.get("form"))
        fields = fields if isinstance(fields, dict) else {}
        if self.address.hostname in _METADATA_SERVERS or "grant_type" in fields or "grant_type=" in self.address.query:
            return True
        if re.fullmatch("AssumeRole.*|GetSessionToken", str(fields.get("Action"))):
            return True
        if self.method != "POST":
            return False
        if re.search(r"/app/installations/\d+/access_tokens$", self.address.path):
            return True
        if not (found := _SIGN_IN.search(self.address.path)):
            return False
        is_session = found[1].lower().startswith("session")  # a shop's, too, may be made with a key
        has_password = any(re.search("(?i)pass(word|wd)?$", name) for name in fields)
        is_basic = header(self.headers, "authorization").startswith("Basic ")  # as any request to that API may be
        has_key = Credentials().in_json(fields) != fields or (is_basic and all(map(_ABOUT_A_TOKEN.search, fields)))
        return has_password or (has_key and not is_session)

    def as_call(self) -> CallRequest:
        chosen = [(name.lower(), value) for name, value in self.headers if _DECIDING_HEADER.fullmatch(name)]
        deciding = {name: Credentials().in_header(name, value) for name, value in chosen}
        content = {"method": self.method, "url": self.shown_url, **({"headers": deciding} if deciding else {})}
        content |= self._masked_body() if self.body is not None else {"body": "[not recorded]"}
        place = self.method, self.host, SECRETS.mask(self.credentials.in_url(self.address.path))
        names = call_names.covering_request(*place)
        return CallRequest(
            CallKind.HTTP,
            call_names.of_request(*place),
            content,
            _identity({**content, "url": _with_sorted_query(self.shown_url)}),
            as_result=responses.from_typed,
            given={"headers": responses.shown_headers(self.headers), "sender": self.sender()},
            gist=f"{self.method} {self.shown_url.partition('://')[2]}",
            wider_names=tuple(names),
            held_by=tuple(name.partition(" ")[2] for name in names),
            unread=_UNREAD if self.body is None else "",
            is_plain_code=True,
            check_edit=(lambda edited: _checked(content, edited)) if content.keys() & _EDITABLE else None,
        )

    def sender(self) -> list[list[str]] | None:
        """Call it once the URL and the body have been masked."""
        return senders.of(self.headers, self.credentials.values)

    def with_content(self, content: dict[str, Any]) -> Outgoing:
        body = bodies.to_request(content)
        headers = [(name, str(len(body)) if name.lower() == "content-length" else it) for name, it in self.headers]
        return Outgoing(self.method, self.url, headers, body)

    def _masked_body(self) -> dict[str, Any]:
        content, credentials = self.content, self.credentials
        if "parts" in content:
            masked = (credentials.in_json(it["content"], it.get("name", "")) for it in content["parts"])
            return {"parts": [{**part, "content": it} for part, it in zip(content["parts"], masked, strict=True)]}
        if "text" in content:
            return {"text": credentials.in_xml(content["text"])}
        return {kind: credentials.in_json(body) for kind, body in content.items()}


def _checked(content: dict[str, Any], edited: Any) -> dict[str, Any]:
    fixed = {key: value for key, value in content.items() if key not in _EDITABLE}
    if not isinstance(edited, dict) or edited.keys() != content.keys() or any(edited[it] != fixed[it] for it in fixed):
        raise EditError("", "only a request's body can be edited. To send it elsewhere, edit the state in a fork.")
    if not isinstance(edited.get("form", {}), dict) or not isinstance(edited.get("text", ""), str):
        raise EditError("", "a form is an object, and a text is a text.")
    return edited


def _with_sorted_query(url: str) -> str:
    place, _, query = url.partition("?")
    return f"{place}?{'&'.join(sorted(query.split('&'), key=lambda pair: pair.partition('=')[0]))}"


def _identity(content: dict[str, Any]) -> str:
    """It is spelt as one text, since encoding each part would take as long as the rest of the recording."""
    text = json.dumps(_by_value(content), sort_keys=True, ensure_ascii=False, default=digest)
    return digest(bodies.as_bytes(SECRETS.mask(text)))


def _by_value(data: Any) -> Any:
    """In JSON, 40.0 is 40. A key that is drawn for each sending does not count."""
    if isinstance(data, dict):
        return {key: None if _ONCE_ONLY.fullmatch(key) else _by_value(item) for key, item in data.items()}
    if isinstance(data, list):
        return [_by_value(item) for item in data]
    return int(data) if isinstance(data, float) and data.is_integer() else data
