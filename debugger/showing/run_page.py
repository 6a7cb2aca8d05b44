"""The parts of a run's page, for its first paint and for its socket."""

from __future__ import annotations

from typing import Any

from debugger.showing import bisect_page, family_tree, inbox
from debugger.showing.cards import Card
from debugger.showing.conversation import chat_messages, markdown, message_box
from debugger.showing.value_tree import Node
from debugger.templatetags.figures import last_part
from forkpoint.text import one_line
from runs.actions import regression_runs
from runs.costs import spending
from runs.families import summaries
from runs.models import Run, Status
from runs.queries import agents, approvals, breakpoints, overrides, runs, timeline, values
from runs.queries.finding import notes
from runs.queries.recorded_programs import Program
from runs.source import changes, override_edits

LONGEST_OUTCOME, LONGEST_STREAM = 200, 6000  # characters


def live_context(run: Run) -> dict[str, Any]:
    return {**standing_context(run), **step_context(run)}


def standing_context(run: Run) -> dict[str, Any]:
    """What a step does not change. Whatever does change it tells the run's whole family."""
    agent, has_relatives = agents.known(run.agent), runs.has_relatives(run)
    is_asking = not run.has_ended and approvals.is_any_pending()
    pending = approvals.matching(str(run.id), "pending")[: inbox.MOST_SHOWN] if is_asking else []
    output = Node(values.read(run.output, values.glance()), depth=0) if run.output else None
    return {
        "code_changed": changes.has_changed(run, agent),
        "has_source_edits": bool(override_edits.among(run.overrides)),
        "lack_of_worker": agents.lack_of_worker(run),
        "family": family_tree.branches(run) if has_relatives else [],
        "bisect": bisect_page.on_timeline(run) if has_relatives else None,
        "forked_with": summaries.of([run])[run.id].changes if run.parent_id else (),
        "has_parent": bool(run.parent and not run.parent.is_deleted),
        "cards": [Card(approval) for approval in pending],
        "held": _held(run),
        "notes": {number: {"text": note.text, "who": note.author} for number, note in notes.of(run).items()},
        "output": output,
        "last_words": output and _last_words(output),
        "box": message_box.of(run, agent),
        "program": None if run.recorded is None else Program.of(run.recorded),
        "can_resume": run.is_from_elsewhere and _can_resume(run, bool(pending)),
    }


def step_context(run: Run) -> dict[str, Any]:
    is_between_steps = run.status == Status.FINISHED or (
        regression_runs.was_stopped(run) and not run.departure["is_within"]
    )
    steps, tokens = [] if is_between_steps else timeline.open_steps(run), run.input_tokens + run.output_tokens
    unheld, unreached, overridden = approvals.warnings(run), breakpoints.warnings(run), overrides.of(run)
    return {
        "run": run,
        "tokens": tokens,
        "spent": spending.of_run(run) if tokens else None,
        "open_steps": steps,
        "streams": [
            (step.checkpoint, call, markdown.rendered(last_part(call.partial, LONGEST_STREAM)))
            for step in steps
            for call in step.calls
            if call.status == "running" and call.partial
        ],
        "failed_at": next((step.checkpoint.number for step in reversed(steps) if step.has_error), None),
        "overrides": overridden,
        "unmatched": [*unheld, *unreached, *overrides.warnings(run, overridden)],
        "has_unmatched_hold": bool(unheld),
        "has_unmatched_breakpoint": bool(unreached),
    }


def _can_resume(run: Run, has_questions: bool) -> bool:
    is_stopped = run.status in (Status.PAUSED, Status.WAITING, Status.CANCELLED) and not has_questions
    return is_stopped and run.is_trusted and run.head is not None


def _held(run: Run) -> list[str]:
    switches = [name for name in ("code", "plan") if run.approve.get(name)]
    return list(dict.fromkeys([*run.approve.get("tools", ()), *run.approve.get("nodes", ()), *switches, *run.required]))


def _last_words(output: Node) -> str:
    """The start of the answer, without its Markdown."""
    if last := last_message(output):
        text = " ".join(it.text for it in chat_messages.read(last.value, "").parts if it.kind in ("text", "plain"))
    else:
        text = output.text if output.look == "text" else ""
    return one_line(markdown.plain(text[: 4 * LONGEST_OUTCOME]), LONGEST_OUTCOME)


def last_message(output: Node) -> Node | None:
    lists = [value for _, value in output.value.entries(0, 40) if value.kind == "list" and value.size]
    ends = [Node(value.entries(value.size - 1)[0][1]) for value in lists]
    return next((node for node in reversed(ends) if node.look == "card"), None)
