"""The requests that are no calls, and whose responses a run still keeps: those on loading, and token exchanges."""

from __future__ import annotations

import json
import re
from dataclasses import replace
from typing import Any

from forkpoint.integrations.http import bodies, readings, responses, senders
from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.integrations.http.responses import Response
from forkpoint.masking import SECRETS, credentials
from forkpoint.masking.known_secrets import placeholder_for
from forkpoint.recording.kept_answers import KEPT
from forkpoint.replay.call_matcher import without_server
from forkpoint.replay.loading_guard import LOADING

_SECRET_STORE = re.compile(r"(?i)secret|vault|credential|doppler|infisical|1password|\b(ssm|kms)\b")
_HARMLESS = re.compile(r"(?i)bearer|\d{4}-\d\d-\d\dT[\d:.+Z-]+|")


class KeptRequest:
    def __init__(self, outgoing: Outgoing) -> None:
        self._method, self._gets_token = outgoing.method, outgoing.gets_token()
        request = (readings.PlainReading(outgoing) if self._gets_token else readings.of(outgoing)).request()
        self._request, self._about, self._may_write = request, request.name, request.may_write
        self._asked: Any = request.name if self._gets_token else [request.name, without_server(request.content)]
        said = " ".join([outgoing.host, outgoing.address.path, *(name for name, _ in outgoing.headers)])
        target = responses.header(outgoing.headers, "x-amz-target")
        self._has_secrets = self._gets_token or bool(_SECRET_STORE.search(f"{said} {target}"))
        self._has_secrets &= not request.kind.policy.is_priced

    def answer(self) -> Response | None:
        """None if it is to be sent."""
        is_secret = self._has_secrets
        may_write = self._may_write and not (self._gets_token or (is_secret and self._only_reads()))
        if may_write:
            self._asked = (asked := LOADING.numbered(self._asked))[0]
            is_blanked = is_secret and not SECRETS.uses_placeholders
            stored = LOADING.answer(self._about, self._request.gist, [] if is_blanked else asked, is_call=True)
        else:
            stored = KEPT.find(self._about, self._asked, prefers_live=is_secret)
        return responses.as_sent(responses.from_stored(stored), self._method) if stored else None

    def hear(self, response: Response) -> None:
        body = b"".join(response.chunks)
        if self._has_secrets:
            senders.note_issued(self._request, response)
            parsed = bodies.parsed_json(body)
            credentials.learn_from_response(parsed)
            body = (json.dumps(_blanked(parsed[0], "")) if parsed else placeholder_for("token")).encode()
            response = replace(response, chunks=[body])
        if not response.is_cut and response.status < 500 and response.status != 429:
            KEPT.keep(self._about, self._asked, responses.to_stored(response, as_text=True), len(body))

    def _only_reads(self) -> bool:
        """AWS is asked for a secret with a POST."""
        return bool(re.search(r"""['"]\w+\.(Get|BatchGet|Decrypt)\w*['"]""", str(self._asked)))


def _blanked(data: Any, name: str) -> Any:
    """With a placeholder for each text, since any of them may be a secret. A text that is JSON keeps its keys."""
    if isinstance(data, dict):
        return {key: _blanked(item, key) for key, item in data.items()}
    if isinstance(data, list):
        return [_blanked(item, name) for item in data]
    if not isinstance(data, str) or _HARMLESS.fullmatch(data):
        return data
    inner = bodies.parsed_json(data) if data.startswith("{") else []
    return json.dumps(_blanked(inner[0], name)) if inner else placeholder_for(name)
