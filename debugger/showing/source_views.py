"""A run's source as the Source tab and the pages of its files show it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from django.utils.safestring import SafeString, mark_safe
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer
from pygments.lexers.special import TextLexer

from forkpoint.errors import ForkpointError
from forkpoint.store.source import Source
from forkpoint.text import printable
from runs.models import Checkpoint, Run
from runs.queries import timeline
from runs.source import excerpts, override_edits
from runs.source.excerpts import Excerpt
from runs.source.today import is_python

MOST_LISTED, LONGEST_HIGHLIGHTED = 200, 200_000
Context = dict[str, Any]


@dataclass(frozen=True)
class Line:
    number: int
    html: SafeString
    is_marked: bool = False
    error: str = ""


def tab(run: Run, row: Checkpoint, steps: list[timeline.Step]) -> Context:
    """An open step comes first, so the files that are listed are its own."""
    sections, kept = [], None
    for step in steps:
        try:
            found = excerpts.of_step(run, step)
        except ForkpointError as error:
            sections.append({"step": step, "problem": printable(str(error))})
            continue
        kept = kept or {**about(found.kept), "at": None if step.is_open else row.number}
        sections.append({"step": step, "excerpts": list(map(_shown, found.excerpts))})
    return {"sections": sections, "kept": kept, "source_edits": override_edits.for_overrides(run, run.overrides)}


def about(kept: Source) -> Context:
    names = sorted(map(printable, kept.files))
    return {
        "names": names[:MOST_LISTED],
        "count": len(names),
        "unlisted": len(names[MOST_LISTED:]),
        "left_out": [(printable(name), printable(reason)) for name, reason in sorted(kept.about.left_out.items())],
        "commit": printable(kept.about.commit or ""),
        "is_dirty": kept.about.is_dirty,
    }


def lines_of(name: str, lines: list[str], first: int = 1, marks: dict[int, str] | None = None) -> list[Line]:
    text, marks = printable("\n".join(lines)).replace("\ufeff", " ") + "\n", marks or {}
    lexer = PythonLexer if is_python(name) and len(text) <= LONGEST_HIGHLIGHTED else TextLexer
    html = highlight(text, lexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")[: len(lines)]
    return [Line(at, mark_safe(it), at in marks, marks.get(at, "")) for at, it in enumerate(html, first)]


def _shown(excerpt: Excerpt) -> Context:
    texts = {name: printable(getattr(excerpt, name)) for name in ("name", "file", "note")}
    return {**vars(excerpt), **texts, "lines": lines_of(excerpt.file, excerpt.lines, excerpt.first, excerpt.marks)}
