"""Filters that every template has."""

from __future__ import annotations

import json
import math
from typing import Any

from django import template

from debugger.accounts.roles import Person
from debugger.showing import cards, exact_values, inbox
from forkpoint import text
from forkpoint.approvals import interrupt_payloads
from runs.costs import spending
from runs.models import Run
from runs.queries import approvals, overrides

register = template.Library()


@register.filter
def tokens(count: int) -> str:
    return str(count) if count < 1000 else f"{count / 1000:.1f}k" if count < 1_000_000 else f"{count / 1e6:.2f}M"


@register.filter
def dollars(amount: float) -> str:
    """Two figures at least, so that a small cost never reads as nothing."""
    return f"${amount:,.{max(2, 1 - math.floor(math.log10(amount)))}f}"


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 60 else f"{int(seconds // 60)} min {int(seconds % 60)} s"


@register.filter
def counted(count: int, noun: str) -> str:
    return text.plural(count, noun)


@register.filter
def as_json(data: Any) -> str:
    return json.dumps(data, separators=(",", ":"))


@register.filter
def names(nodes: list[str]) -> str:
    """`a, b ×3` for the nodes of one step."""
    return ", ".join(f"{name} ×{nodes.count(name)}" if nodes.count(name) > 1 else name for name in dict.fromkeys(nodes))


@register.filter
def own_steps(run: Run) -> int:
    """Without those that a fork inherited, as its tokens and its time are."""
    return max(0, (run.head or 0) - (run.forked_at or 0))


@register.filter
def last_part(whole: str, length: int) -> str:
    return whole if len(whole) <= length else "…" + whole[-length:]


@register.filter
def past(decision: str) -> str:
    return cards.PAST[decision]


@register.filter
def readable(data: Any) -> str:
    """JSON on one line, or a string as it is."""
    return text.printable(interrupt_payloads.as_text(data))


@register.filter
def is_lines(data: Any) -> bool:
    """Whether it is text of several lines, which reads better as it is than as JSON."""
    return isinstance(data, str) and "\n" in data.strip()


@register.filter
def entries(data: Any) -> list[tuple[str, Any]]:
    """Of a dict, and none of anything else. In a template, `.items` would find a key of that name."""
    return list(data.items()) if isinstance(data, dict) else []


@register.simple_tag
def waiting_count(person: Person | None) -> int:
    return inbox.waiting_for(person).count() if person and approvals.is_any_pending() else 0


register.filter("cost", spending.of_call)
register.filter("overrides", overrides.words_for)
register.filter("exact", exact_values.text)
register.filter("kind_of_value", exact_values.kind)
register.filter("printable", text.printable)
