"""A whole run: its input, its steps, its errors, how it ended and what it cost."""

from debugger.outlines import steps, values
from debugger.outlines.outline import Outline, short_id
from debugger.quoting import block, code
from debugger.templatetags.figures import dollars
from forkpoint.text import plural
from runs.costs import spending
from runs.families import summaries
from runs.models import Log, Run, Status
from runs.queries import agents, approvals, breakpoints, overrides, timeline
from runs.queries import values as stored
from runs.queries.finding import notes
from runs.source import changes

MOST_LISTED = 5  # errors, warnings, notes and approvals, each
_LEGEND = (
    "A number is the checkpoint after that step. Steps that changed nothing, such as a graph's start, are left out."
)


def write(outline: Outline, run: Run) -> None:
    outline.add(heading(run), *_about(run), *_input(run))
    place = outline.place()
    _errors(outline, run)
    outline.add("## Outcome", *ending(run), cost(run), *warnings(run))
    if run.head is not None:
        show = f"show {short_id(run)}"
        outline.add(
            f"Go deeper with {outline.command(f'{show} --at N')}, or `--call N`. Add `--path POINTER` for a value."
        )
        lines = steps.listed(outline, run, 0, run.head, outline.room - 200)
        outline.insert(place, "## Steps", _LEGEND, lines)


def heading(run: Run) -> str:
    return f"# Run {short_id(run)} of {code(run.agent, 80)}{run.name and f', {code(run.name, 80)}'}: {status(run)}"


def status(run: Run) -> str:
    return "cut short" if run.is_cut_short else run.status


def ending(run: Run, room: int = 1500, beside: Run | None = None) -> list[str]:
    """What it gave, or why it has stopped. It leaves out the parts of the output that the run `beside` it has too."""
    if run.status == Status.FINISHED and run.output:
        output = stored.read(run.output, stored.glance())
        if output.kind not in ("dict", "object") or not 0 < output.size <= 12:
            return [f"Output: {values.brief(output, room)}"]
        other = stored.read((beside and beside.output) or "null", stored.glance())
        shared = {(key, it.text) for key, it in other.entries(0, 12)}
        keys = [(key, it) for key, it in values.entries(output) if (key, it.text) not in shared]
        title = "Output:" if not keys or len(keys) == output.size else "Output, without what both have:"
        keys = keys or list(values.entries(output))
        each = max(100, room // len(keys))
        return ["\n".join([title, *(f"- {code(key, 60)}: {values.brief(it, each)}" for key, it in keys)])]
    reason = run.error or agents.lack_of_worker(run) or run.note or (run.recorded or {}).get("cut_short")
    after = next(
        (f" in {steps.title(it)}, after checkpoint {it.checkpoint.number}" for it in timeline.open_steps(run)[::-1]), ""
    )
    verb = "failed" if run.status == Status.FAILED else f"is {status(run)}"
    return [f"It {verb}{after}{f': {code(reason, room // 2)}' if reason else '.'}", _questions(run)]


def cost(run: Run) -> str:
    spent = spending.of_run(run)
    if not spent.calls:
        return (
            "Its imported steps have no record of calls." if run.imported else "No model call of its own was paid for."
        )
    known = dollars(spent.cost) if spent.cost else "$0" if spent.cost == 0 else ""
    unknown = f"{plural(spent.unpriced_calls, 'call')} with no known price" if spent.unpriced_calls else ""
    price = " and ".join(filter(None, [known, unknown]))
    return f"Cost: {price}. {plural(spent.calls, 'live call')} of models reported {plural(spent.tokens, 'token')}."


def warnings(run: Run) -> list[str]:
    found = [*approvals.warnings(run), *breakpoints.warnings(run), *overrides.warnings(run), *run.warnings]
    if departure := run.departure:
        found.insert(0, f"It left the recording at checkpoint {departure['checkpoint']}. {departure['reason']}")
    return [f"Warning: {code(it, 300)}" for it in found[:MOST_LISTED]] + _more(len(found), "warning")


def origin(run: Run) -> str:
    if not run.parent_id:
        return ""
    changed = summaries.of([run])[run.id].label
    return f"A fork of {str(run.parent_id)[:8]} at checkpoint {run.forked_at}, with {code(changed, 500)}."


def _about(run: Run) -> list[str]:
    has_changed = changes.has_changed(run, agents.known(run.agent))
    written = [f"Note at {number}: {code(it.text, 200)}" for number, it in notes.of(run).items()]
    return [
        origin(run),
        "The agent's code has changed since it ran." * has_changed,
        *written[:MOST_LISTED],
        *_more(len(written), "note"),
    ]


def _input(run: Run) -> list[str]:
    turns = len(timeline.ends_of_turns(run)) + 1
    given = values.brief(stored.read(run.input, stored.glance()), 800)
    return [f"Input{f' of the first of {turns:,} turns' * (turns > 1)}: {given}"]


def _questions(run: Run) -> str:
    pending = approvals.matching(str(run.id), "pending")
    lines = [
        f"- Waits for a person: {code(it.tool or it.kind, 80)} with"
        f" {values.brief(stored.read(it.value, stored.glance()), 250)}. {it.description and code(it.description, 150)}"
        for it in pending[:MOST_LISTED]
    ]
    return "\n".join([*lines, *_more(pending.count(), "question")])


def _errors(outline: Outline, run: Run) -> None:
    failed = timeline.all_calls(run).filter(status="failed").exclude(source="stub").values("step")
    logged = Log.objects.filter(run__in=run.with_ancestors, kind="traceback").values("step")
    rows = timeline.checkpoints(run).filter(step__in=failed.order_by().union(logged.order_by()))
    count = rows.count()
    chosen = list(rows) if count <= 3 else [rows[0], *rows[count - 2 :]]
    found = [
        (step, text) for step in (*timeline.steps(chosen), *timeline.open_steps(run)) for text in errors_of(step)[:1]
    ]
    if found:
        outline.add("## Errors")
    for step, text in found[-MOST_LISTED:]:
        place = f"After checkpoint {step.checkpoint.number}" if step.is_open else f"Step {step.checkpoint.number}"
        outline.add(f"{place}, {steps.title(step)}:\n{block(text, 700)}")
    if count > 3:
        outline.add(f"{plural(count - 3, 'more step')} had an error, and their lines say ERROR.")


def errors_of(step: timeline.Step) -> list[str]:
    """Each with the user's own frames, which a traceback has before its first empty line."""
    logs = step.logs().filter(kind="traceback")[:MOST_LISTED] if "traceback" in step.log_kinds else []
    texts = [*(it.error for it in step.calls if it.error and it.source != "stub"), *(it.text for it in logs)]
    return list(dict.fromkeys(_innermost(without_full_traceback(it)) for it in texts))


def without_full_traceback(error: str) -> str:
    return error.partition("\n\nTraceback (most recent")[0]


def _innermost(text: str) -> str:
    start, *frames = text.split('\n  File "')
    return '\n  File "'.join([start, *frames[-3:]]) if start == "In your code:" else text


def _more(count: int, noun: str) -> list[str]:
    return [f"The run's page has {plural(count - MOST_LISTED, f'more {noun}')}."] * (count > MOST_LISTED)
