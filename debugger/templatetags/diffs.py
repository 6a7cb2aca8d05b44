"""Filters for a unified diff."""

from __future__ import annotations

import base64

from django import template

from debugger.showing.file_previews import Diff
from forkpoint.text import printable

register = template.Library()
_KINDS = {"-": "old", "+": "new", " ": "same"}


@register.filter
def diff_lines(unified: str) -> Diff:
    """For `files/diff.html`. The diff is of one file."""
    lines = printable(unified).split("\n")[2:-1]
    are_alike = all(it.endswith("\r") for it in lines if it[0] in _KINDS)
    lines = [(it.removesuffix("\r") if are_alike else it).replace("\r", "␍") for it in lines]
    return Diff([(_KINDS[it[0]], it[1:]) if it[0] in _KINDS else ("gap", it) for it in lines], False)


@register.filter
def diff_address(unified: str) -> str:
    """It keeps the exact bytes, which a page's text would not."""
    return f"data:text/x-diff;base64,{base64.b64encode(unified.encode(errors='surrogateescape')).decode()}"
