"""One checkpoint, one call or one value of a run."""

import contextlib
import shlex
from collections.abc import Iterable, Iterator

from debugger.outlines import run_outline, steps, values
from debugger.outlines.outline import Outline, short_id
from debugger.quoting import block, code, fitting
from debugger.templatetags.figures import names
from forkpoint import pointers
from forkpoint.errors import NotFoundError, nearest
from forkpoint.masking import sealed_text
from forkpoint.text import plural
from forkpoint.values import diff
from forkpoint.values.stored_value import Value
from runs.models import Call, Checkpoint, Run
from runs.queries import logs, overrides, timeline
from runs.queries import values as stored
from runs.source import excerpts

FIRST_MESSAGES, LAST_MESSAGES = 4, 36  # of a longer prompt


def checkpoint(outline: Outline, run: Run, number: int) -> None:
    row, cells = timeline.checkpoint(run, number), stored.glance()
    show, state = f"show {short_id(run)} --at {number}", stored.read(row.state, cells)
    outline.add(f"# Checkpoint {number} of run {short_id(run)}", _next(outline, run, row))
    for step in timeline.steps_at(run, row)[::-1]:
        which = "The step after it, which has not ended" if step.is_open else "The step that led to it"
        outline.add(f"## {which}: {steps.title(step)}", _places(run, step))
        _step(outline, step, show)
    left = stored.read(row.unedited or row.state, cells)
    for title, old, new in (("Changes", stored.read(row.before or row.state, cells), left), ("Edits", left, state)):
        if old.text != new.text:
            outline.add(f"## {title}")
            outline.add_lines(change_lines(diff.changes(old, new)), outline.room // 3, lambda count: "and more")
    outline.add("## State")
    _entries(outline, state, "", 0, show, 4000)
    lost = [f"- {code(path)} could not be saved: {code(name, 60)}" for path, name in row.lost]
    outline.add_lines(lost, 600, lambda count: f"and {len(lost) - count} more")


def call(outline: Outline, run: Run, number: int) -> None:
    found, cells = timeline.call(run, number), stored.glance()
    show, request = f"show {short_id(run)} --call {number}", stored.read(found.request, cells)
    again = outline.fork_command(run, found.checkpoint)
    used = f" It used {found.input_tokens:,} + {found.output_tokens or 0:,} tokens." if found.input_tokens else ""
    outline.add(
        f"# Run {short_id(run)}, {steps.call_words(found)}",
        f"This {found.kind} call was made by {code(found.node, 80)}.{used} To make it again: {again}",
        *(f"Changed by an override: {code(it)}" for it in overrides.words_for(found)[:5]),
    )
    place = outline.place()
    if found.result:
        result = values.brief(stored.read(found.result, cells), 4000)
        outline.add("## /result", result)
    if found.error:
        outline.add("## Error", block(run_outline.without_full_traceback(found.error), 1500))
    outline.add(f"Any part, whole: {outline.command(f'{show} --path POINTER')}")
    asked = Outline(outline.room + 1500)
    messages = request.get("messages") if found.kind == "model" else None
    if messages and messages.kind == "list":
        _prompt(asked, request, messages)
    else:
        asked.add("## /request", values.brief(request, asked.room))
    outline.insert(place, asked.text)


def value(outline: Outline, run: Run, number: int | None, call: int | None, path: str, offset: int) -> None:
    found, flag = located(run, number, call, path), f"--call {call}" if call is not None else f"--at {number}"
    show = f"show {short_id(run)} {flag}"
    outline.add(f"# {code(path or 'All')} of run {short_id(run)} {flag}")
    if isinstance(found.scalar, str):
        text = sealed_text.shown(found.scalar)
        end = offset + fitting(text[offset : offset + outline.room], outline.room - 500)
        more = outline.command(f"{show} --path {shlex.quote(path)} --offset {end}")
        outline.add(
            block(text[offset:end], outline.room), f"{len(text) - end:,} more characters: {more}" * (end < len(text))
        )
    elif not offset and (text := values.whole(found, outline.room // 2)):
        outline.add(block(text, outline.room))
    else:
        _entries(outline, found, path, offset, show, outline.room)


def located(run: Run, number: int | None, call: int | None, path: str) -> Value:
    """In a checkpoint's state, or in a call's `request` and `result`."""
    found = stored.read(_parts_of(timeline.call(run, call)) if call is not None else _state(run, number))
    keys = pointers.split(path)
    for depth, key in enumerate(keys):
        if (inner := found.get(key)) is None:
            has = f"It has {plural(found.size, 'item')}, counted from 0."
            others = has if found.kind == "list" else nearest(key, (it for it, _ in found.entries(0, 200)))
            raise NotFoundError(f"There is no {key!r} in {pointers.join(keys[:depth]) or 'it'}. {others}")
        found = inner
    return found


def change_lines(changes: Iterable[diff.ValueChange], room: int = 500) -> Iterator[str]:
    for change in changes:
        old, new = (side and values.brief(side, room) for side in (change.old, change.new))
        words = f"{old} → {new}" if old and new else f"added {new}" if new else f"removed {old}"
        yield f"- {code(pointers.join(change.path) or 'all')} {words}"


def _state(run: Run, number: int | None) -> str:
    return timeline.checkpoint(run, number or 0).state


def _parts_of(found: Call) -> str:
    return f'["dict",[["request",{found.request}],["result",{found.result or "null"}]]]'


def _next(outline: Outline, run: Run, row: Checkpoint) -> str:
    before = timeline.checkpoints(run).filter(namespace=row.namespace, number__lt=row.number).last()
    following = f"A fork from here runs {code(names(row.next), 120)} next." if row.next else "Its graph ends here."
    if before is None or not row.ran:
        return following
    return f"{following} To take its own step again: {outline.fork_command(run, before.number)}"


def _places(run: Run, step: timeline.Step) -> str:
    with contextlib.suppress(NotFoundError):
        found = [it for it in excerpts.of_step(run, step).excerpts if it.file][:6]
        places = (f"{it.role} {code(it.name, 60)} at {code(f'{it.file}:{it.first}', 120)}" for it in found)
        return f"Its code, as it was recorded: {', '.join(places)}." if found else ""
    return ""


def _step(outline: Outline, step: timeline.Step, show: str) -> None:
    cells = stored.glance()
    lines = (
        f"- {steps.call_words(it)}" + (f" → {values.brief(stored.read(it.result, cells), 300)}" if it.result else "")
        for it in step.calls
    )
    outline.add_lines(
        lines, 2500, lambda count: f"and {len(step.calls) - count:,} more, up to call {step.calls[-1].pk}"
    )
    outline.add(*(f"Error:\n{block(text, 800)}" for text in run_outline.errors_of(step)[:2]))
    printed = logs.joined(step.logs().exclude(kind="traceback")[:200]) if step.log_kinds else []
    for log in printed[:2]:
        outline.add(f"{'Printed' if log['kind'] == 'output' else 'Noted'}:\n{block(log['text'].rstrip(), 500)}")
    outline.add(f"The Logs tab has {plural(len(printed) - 2, 'more text')}." * (len(printed) > 2))


def _entries(outline: Outline, holder: Value, path: str, offset: int, show: str, room: int) -> None:
    each = min(1500, max(250, room // max(1, holder.size - offset) - 60))
    lines = (
        f"- {code(path + pointers.join([key]))}: {values.brief(it, each)}" for key, it in values.entries(holder, offset)
    )

    def rest(count: int) -> str:
        more = outline.command(f"{show} --path {shlex.quote(path)} --offset {offset + count}")
        return f"{holder.size - offset - count:,} more: {more}"

    outline.add_lines(lines, room, rest)


def _prompt(outline: Outline, request: Value, messages: Value) -> None:
    options = request.get("options")
    tools = options and options.get("tools")
    if tools and tools.kind == "list":
        outline.add("## /request/options/tools")
        lines = (f"- {key} {values.brief(it, 900)}" for key, it in values.entries(tools))
        outline.add_lines(lines, 5000, lambda count: f"and {tools.size - count} more")
    others = [(key, it) for key, it in values.entries(options, 0, 12) if key != "tools"] if options else []
    listed = ", ".join(f"{code(key, 40)} {values.brief(it, 80)}" for key, it in others)
    outline.add(listed and f"Options: {listed}")
    skipped = max(0, messages.size - FIRST_MESSAGES - LAST_MESSAGES)
    shown = [*values.entries(messages, 0, FIRST_MESSAGES), *values.entries(messages, FIRST_MESSAGES + skipped)]
    shares = values.fair_shares([values.length_of_message(it) for _, it in shown], outline.room - 120 * len(shown))
    said = [f"- {key} {values.message(it, share)}" for (key, it), share in zip(shown, shares, strict=True)]
    said[FIRST_MESSAGES:FIRST_MESSAGES] = [f"- … {plural(skipped, 'message')}"] * (skipped > 0)
    outline.add("## /request/messages")
    outline.add_lines(said, outline.room, lambda count: "and more")
