"""Lets an agent's guarded forks run a tool without asking, and takes that back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from forkpoint.errors import InvalidError, NotFoundError, nearest
from forkpoint.store import call_names
from forkpoint.text import printable
from runs import notify
from runs.models import AllowedTool, Call, Run
from runs.queries import agents


def allow(agent: str, tool: str, who: str) -> AllowedTool:
    tool = call_names.plain(tool) if call_names.can_be_allowed(tool) else tool
    allowed, _ = AllowedTool.objects.get_or_create(agent=agent, tool=tool, defaults={"allowed_by": who})
    notify.agents_changed()
    return allowed


@contextmanager
def allowed_unless_refused(agent: str, tools: list[str], who: str) -> Iterator[None]:
    """For a fork that starts in this block, and must find them allowed from its first step."""
    new = set(tools) - {it.tool for it in agents.forkable(agent).allowed_tools} if tools else set()
    made = [allow(agent, printable(tool), who).pk for tool in new]
    try:
        yield
    except BaseException:
        AllowedTool.objects.filter(pk__in=made).delete()
        raise


def check_name(agent: str, tool: str) -> None:
    """Allowing a misspelt name would seem to work, and change nothing."""
    known = agents.get(agent).description.get("holdable", {}).get("tools", [])
    called = Call.objects.filter(kind="tool", run__in=Run.objects.filter(agent=agent))
    if tool not in known and not call_names.can_be_allowed(tool) and not called.filter(name=printable(tool)).exists():
        raise InvalidError(f"{agent} has no tool {tool[:200]!r}. {nearest(tool[:200], known)}")


def take_back(agent: str, tool: str) -> None:
    if not agents.get(agent).allowed_tools.filter(tool=printable(tool)).delete()[0]:
        raise NotFoundError(f"The forks of {agent[:200]!r} were not allowed to run {tool[:200]!r}.")
    notify.agents_changed()
