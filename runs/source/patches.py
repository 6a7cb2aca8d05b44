"""Unified diffs, as `git apply` and `patch -p1` take them."""

from __future__ import annotations

import difflib
import io

CONTEXT = 3
_NO_NEWLINE = "\n\\ No newline at end of file\n"


def unified(name: str, old: str, new: str | None, context: int = CONTEXT) -> str:
    """`new` is None for a file that is gone."""
    end = "\t" if " " in name else ""
    names = f"a/{name}{end}", "/dev/null" if new is None else f"b/{name}{end}"
    lines = difflib.unified_diff(lines_of(old), lines_of(new or ""), *names, n=context)
    return "".join(it if it.endswith("\n") else it + _NO_NEWLINE for it in lines)


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, it leaves a form feed inside its line."""
    return io.StringIO(text, newline="\n").readlines()
