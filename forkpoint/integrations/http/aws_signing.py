"""Signs a changed request to AWS again. The old signature covers the old address and body, and would be refused."""

from __future__ import annotations

import functools
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from forkpoint.integrations.http.outgoing import Outgoing
from forkpoint.integrations.http.responses import header
from forkpoint.integrations.patches import Patches
from forkpoint.recording.session import Session

_SIGNER: ContextVar[Any] = ContextVar("signer", default=None)  # that of the caller's latest request


def patch(patches: Patches) -> None:
    patches.after_import("botocore.auth", functools.partial(_patch, patches))


def signed_again(changed: Outgoing) -> Outgoing:
    authorization = header(changed.headers, "authorization")
    if not authorization.startswith("AWS4-") or (signer := _SIGNER.get()) is None:
        return changed
    from botocore.awsrequest import AWSRequest

    covered = authorization.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    headers = {name: value for name, value in changed.headers if name.lower() in covered}
    request = AWSRequest(changed.method, changed.url, headers, changed.body)
    signer.add_auth(request)
    renewed = {name.lower(): value for name, value in request.headers.items()}
    return replace(changed, headers=[(name, renewed.get(name.lower(), value)) for name, value in changed.headers])


def _patch(patches: Patches, auth: Any) -> None:
    def noting(original: Any) -> Any:
        def add_auth(signer: Any, request: Any) -> Any:
            if (session := Session.current()) and session.run.parent:
                _SIGNER.set(signer)
            return original(signer, request)

        return add_auth

    patches.wrap(auth.SigV4Auth, "add_auth", noting)
