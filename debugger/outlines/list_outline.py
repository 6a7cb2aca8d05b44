"""A line for each run of a list."""

from django.db.models import QuerySet
from django.utils import timezone
from django.utils.timesince import timesince

from debugger.outlines import run_outline
from debugger.outlines.outline import Outline, short_id
from debugger.quoting import code
from runs.families import summaries
from runs.models import Run
from runs.queries import runs


def write(outline: Outline, found: QuerySet[Run], offset: int, limit: int) -> None:
    count, shown = found.count(), list(found.defer(*runs.BULKY)[offset : offset + limit])
    forks = summaries.of(shown)

    def line(run: Run) -> str:
        age = timesince(run.created_at, timezone.now(), depth=1).replace("\xa0", " ")
        fork = forks.get(run.id)
        asked = (
            f"fork of {str(run.parent_id)[:8]} at {run.forked_at}, {code(fork.label, 80)}"
            if fork
            else code(run.title, 80)
        )
        said = run.error or run.outcome
        words = [
            short_id(run),
            code(run.agent, 60),
            run.name and f"named {code(run.name, 60)}",
            run_outline.status(run),
        ]
        return f"- {' '.join(filter(None, words))}, {age} ago: {asked}{said and f' → {code(said, 100)}'}"

    def rest(listed: int) -> str:
        return f"{count - offset - listed:,} more. Add `--offset {offset + listed}`."

    lines = list(map(line, shown))
    is_whole = sum(len(it) + 1 for it in lines) <= outline.room
    outline.add_lines(lines, outline.room, rest)
    outline.add(rest(len(shown)) * (is_whole and offset + len(shown) < count), "There is no such run." * (not shown))
