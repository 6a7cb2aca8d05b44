"""How two runs differ: in what they were given, in their steps, and in how they ended."""

from debugger.outlines import details, run_outline, steps
from debugger.outlines.outline import Outline, short_id
from debugger.quoting import code
from runs.comparing.comparison import Comparison
from runs.families import summaries
from runs.models import Run

_SAME_OUTPUT = {True: "The outputs are the same.", False: "The outputs differ.", None: ""}


def write(outline: Outline, a: Run, b: Run) -> None:
    comparison = Comparison(a, b)
    outline.add(f"# Run {short_id(b)} ({run_outline.status(b)}) against {short_id(a)} ({run_outline.status(a)})")
    outline.add(run_outline.origin(b))
    if b.parent_id == a.id and (words := summaries.of([b])[b.id].outcome.words):
        outline.add(f"Against its parent: {code(', '.join(words), 600)}.")
    outline.add(_SAME_OUTPUT[comparison.has_same_output])
    starts = _first_difference(outline, comparison)
    room = outline.room // 2
    for run, start in zip((a, b), starts, strict=True):
        before = outline.room
        outline.add(f"## Run {short_id(run)}")
        place = outline.place()
        outline.add(*run_outline.ending(run, 1000, a if run is b else b))
        if run is b:
            outline.add(run_outline.cost(run), *run_outline.warnings(run))
        if start is not None and run.head is not None:
            left = min(4000, room - (before - outline.room))
            outline.insert(place, steps.listed(outline, run, start, run.head, left))


def _first_difference(outline: Outline, comparison: Comparison) -> list[int | None]:
    """Returns the checkpoint of each run from which on they differ."""
    if not comparison.is_one_style:
        outline.add("One is a graph and the other a smolagents agent, so their steps are not compared.")
        return [0, 0]
    if (number := comparison.first_difference) is None:
        so_far = "" if comparison.a.has_ended and comparison.b.has_ended else " so far"
        outline.add(f"Their steps and states are the same{so_far}.")
        return [None, None]
    row, later = comparison.row(number), comparison.checkpoints(number, comparison.size)
    sides = [(run, it) for run, it in ((comparison.a, row.a), (comparison.b, row.b)) if it]
    places = " and ".join(f"checkpoint {it.number} of {short_id(run)}" for run, it in sides)
    outline.add("## First difference", f"At {places}{', which the other run lacks' * (len(sides) == 1)}.")
    if row.a and row.b:
        outline.add_lines(
            details.change_lines(comparison.differences(row.a, row.b), 400), 2500, lambda count: "and more"
        )
        files = (f"- The file {code(it.name)} differs." for it in comparison.file_differences(row))
        outline.add_lines(files, 500, lambda count: "and more files")
    return [next((pair[side] for pair in later if pair[side] is not None), None) for side in (0, 1)]
