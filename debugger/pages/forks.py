from __future__ import annotations

from dataclasses import replace
from typing import Any
from uuid import UUID

from django.http import HttpRequest, HttpResponse, QueryDict
from django.urls import reverse
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRedirect

from debugger.access import person_of
from debugger.pages.rendering import render
from debugger.pages.repeated_forms import once
from debugger.parameters import checkpoint_number
from debugger.showing import edit_drafts, fork_changes, forms, replay_form, try_page
from forkpoint.overrides import override
from runs.actions import allowed_tools, code_choice, forks, inputs
from runs.models import Checkpoint, Run
from runs.queries import recorded_programs, runs, timeline, values


@require_POST
def preview(request: HttpRequest, key: UUID) -> HttpResponse:
    run = runs.get(key)
    number, changes = read(request.POST, run)
    with edit_drafts.errors_in_place(changes.call):
        answer = forks.preview(run, number, changes)
    row, call = timeline.checkpoint(run, number), timeline.call(run, changes.call) if changes.call else None
    before = values.read((call.result or "null") if call else row.state, values.glance())
    _, drafts = edit_drafts.parse(request.POST.get("edits", ""))
    context = {
        **answer,
        **replay_form.context(run, row, answer, request.POST),
        **fork_changes.context(before, drafts, answer),
        "number": number,
        "row": row,
        "earlier": _before_the_sends(run, row, drafts) if any(it["sent_to"] for it in answer["stale"]) else None,
        "missing_secrets": [{**it, "chosen": changes.secrets.get(it["name"])} for it in answer["missing_secrets"]],
        "call": call,
        "settings": _edited_settings(request.POST, recorded_programs.as_of(run, number)),
        "paused": "paused" in request.POST,
        "break_when": (changes.break_when or "").strip(),
        "overrides": list(map(try_page.shown_override, changes.overrides)),
        "inherited_overrides": list(map(override.words, run.overrides)),
        "code": code_choice.chosen(run, changes.code),
        "reroute": "reroute" in request.POST,
    }
    return render(request, "run/preview.html", context)


@require_POST
@once
def start(request: HttpRequest, key: UUID) -> HttpResponse:
    run = runs.get(key)
    number, changes = read(request.POST, run)
    changes = replace(changes, who=person_of(request).name)
    always = replay_form.always(request.POST)
    with (
        edit_drafts.errors_in_place(changes.call),
        allowed_tools.allowed_unless_refused(run.agent, always, changes.who),
    ):
        fork = forks.fork(run, number, changes, "paused" in request.POST)
    return HttpResponseClientRedirect(reverse("run", args=[fork.id]))


def read(posted: QueryDict, run: Run) -> tuple[int, forks.ForkChanges]:
    """The fork panel's checkpoint and changes. A fork that edits a call's result starts before that call."""
    call, edits = edit_drafts.read(posted.get("edits", ""))
    number = checkpoint_number(posted.get("at")) if call is None else timeline.call(run, call).checkpoint
    turn = recorded_programs.as_of(run, number)
    settings: dict[str, Any] = {
        part: inputs.unmasked(forms.read(posted, part), getattr(turn, part)) for part in ("context", "config")
    }
    choices: dict[str, Any] = {"approve": replay_form.holds(posted), "replay": replay_form.read(posted)}
    return number, forks.ForkChanges(
        edits,
        "reroute" in posted,
        **settings,
        **choices,
        overrides=override.checked(forms.read(posted, "overrides")),
        call=call,
        inherits=False,
        code=posted.get("code") or None,
        break_when=posted.get("break_when"),
        secrets={name.removeprefix("secret:"): it for name, it in posted.items() if name.startswith("secret:")},
    )


def _edited_settings(posted: QueryDict, turn: Run) -> list[str]:
    """Which of the context and the config differ from what the panel began with."""
    first = forms.settings_of(turn)
    return [
        part for part in first if (forms.read(posted, part) or None) != inputs.parse_json(first[part] or "null", part)
    ]


def _before_the_sends(run: Run, row: Checkpoint, drafts: list[dict[str, str]]) -> int | None:
    """The checkpoint that this row's step started from, if the edited values were there already, and the same."""
    cells = values.glance()
    states = [values.read(cell or "null", cells) for cell in (row.before, row.state)]
    for draft in drafts:
        was, now = (state.at(draft["path"].removesuffix("/-")) for state in states)
        if (was and was.text) != (now and now.text):
            return None
    found = timeline.checkpoints(run).filter(namespace=row.namespace, checkpoint_id=row.step)
    return found.values_list("number", flat=True).first()
