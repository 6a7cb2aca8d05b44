"""What a check is shown of a finished run, in a behaviour test and in an experiment alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from forkpoint.store.calls import WIRE, CallKind
from forkpoint.values.stored_value import Value

VARIABLES = ("output", "state", "calls")


def call_as_json(call: Any, read: Callable[[str], Value]) -> dict[str, Any]:
    """Of a call's record or row. `read` opens a cell."""
    kind, result = CallKind(call.kind), read(call.result or "null").json()
    return {
        **{name: getattr(call, name) for name in ("name", "node", "status")},
        "kind": kind.value,
        "args": {} if kind.policy.is_prompt else read(call.request).json(),
        "result": {key: it for key, it in result.items() if key != WIRE} if isinstance(result, dict) else result,
    }
