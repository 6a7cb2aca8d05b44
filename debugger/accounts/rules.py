"""Who may send which request. A route that is not named here takes a viewer to read and a developer to change."""

from __future__ import annotations

from django.urls import Resolver404, ResolverMatch, resolve

from debugger.accounts.roles import Person

OPEN_PATHS = ("/healthz", "/sign-in/")
_SAFE = ("GET", "HEAD", "OPTIONS")
_DECISIONS = ("approvals/<uuid:key>/", "approvals/<uuid:key>/form/", "api/v1/approvals/<key>")


def objection(person: Person, method: str, path: str) -> str | None:
    """Why this person may not, or None if they may."""
    route = _route(path)
    if route and route.namespace == "people":
        return None if person.is_owner else "Only the owner manages people. Sign in with the link that `serve` printed."
    if route and route.namespace == "account":
        return None
    if method == "POST" and route and route.route == "api/v1/recordings":
        is_allowed, needed = person.may_record, "recorder or developer"
    elif method in _SAFE:
        is_allowed, needed = person.may_read, "viewer"
    elif method == "POST" and route and route.route in _DECISIONS:
        is_allowed, needed = person.may_decide, "approver or developer"
    else:
        is_allowed, needed = person.may_develop, "developer"
    return None if is_allowed else f"This needs the {needed} role, and yours is {person.role}. The owner can change it."


def _route(path: str) -> ResolverMatch | None:
    try:
        return resolve(path)
    except Resolver404:
        return None
