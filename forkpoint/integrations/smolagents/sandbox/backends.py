"""The kinds of sandbox. Each is imported late, since other runs do without it."""

from __future__ import annotations

from forkpoint.integrations.smolagents import internals
from forkpoint.integrations.smolagents.sandbox.protocol import Sandbox, Variables
from forkpoint.store.runs import MONTY, OS


def named(kind: str) -> Sandbox:
    if kind == OS:
        from forkpoint.integrations.smolagents.sandbox.cpython.backend import OsSandbox

        return OsSandbox()
    from forkpoint.integrations.smolagents.sandbox.monty.backend import MontySandbox

    return MontySandbox()


def kind_of(variables: Variables) -> str | None:
    """None if nothing has entered a sandbox yet."""
    return variables[internals.SANDBOX].get("kind", MONTY) if internals.SANDBOX in variables else None
