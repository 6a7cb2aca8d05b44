"""The page that edits a model call's prompt, with its tries beside the recorded reply."""

from __future__ import annotations

import json
from typing import Any

from debugger.showing import call_tabs, edit_drafts
from debugger.showing.prompt_form import PromptEdit, PromptForm
from debugger.showing.value_tree import Node
from forkpoint.masking import sealed_text
from forkpoint.overrides import override
from forkpoint.overrides.override import Override
from forkpoint.overrides.providers import PROVIDERS
from runs.experiments import results, tries
from runs.models import Call, Experiment, Run
from runs.queries import agents, overrides, timeline, values
from runs.source import changes as code_changes
from runs.source import override_edits

Context = dict[str, Any]


def context(run: Run, call: Call, shows_all: bool) -> Context:
    form, cells = PromptForm(run, call), values.glance()
    messages, options = form.shown_messages(shows_all), values.read(call.request, cells).get("options")
    paid = Call.objects.filter(pk=call.original or 0, source="live").first() if call.source == "recorded" else None
    return {
        "form": form,
        "can_choose_code": bool(run.sources)
        and (run.recorded_code or code_changes.has_changed(run, agents.known(run.agent))),
        "shown_at": timeline.checkpoints(run).filter(step=call.step).values_list("number", flat=True).first()
        or call.checkpoint,
        "prompt": messages,
        "left_out": len(form.messages) - len(messages),
        "options": options and options.size and Node(options, "as recorded", depth=0),
        "providers": list(PROVIDERS),
        "most": tries.MOST_REPLIES,
        "forked": tries.run_to_fork(run, call),
        "inherited": overrides.of(tries.run_to_fork(run, call)),
        "is_agent": timeline.checkpoint(run, call.checkpoint).kind == "smolagents",
        "recorded": paid or call,
        "recorded_reply": call_tabs.result_parts(call, cells, None) if call.result else [],
        **listed(run, call),
    }


def listed(run: Run, call: Call) -> Context:
    return {"run": run, "call": call, "tries": list(map(_try, tries.of_call(run, call)))}


def changes(run: Run, edit: PromptEdit) -> Context:
    return {
        "source_edits": override_edits.for_overrides(run, edit.overrides),
        "overrides": list(map(shown_override, edit.overrides)),
        "as_json": json.dumps(edit.overrides, ensure_ascii=False, indent=1) if edit.overrides else "",
        "edited_messages": sorted({message for message, _ in edit.texts}),
    }


def shown_override(change: Override) -> Context:
    """In words and, for a replacement, in full."""
    pair = sealed_text.shown(change.get("replace"))
    path = f"prompt{override.where(change)}"
    whole = pair and edit_drafts.shown({"path": path, "old": [pair["old"]], "new": [pair["new"]]})
    return {"words": override.words(change), "change": whole}


def _try(tried: Experiment) -> Context:
    replies, asked, cells = tries.replies(tried), tries.changes_of(tried), values.glance()
    edits = sealed_text.shown(asked.replay["prompt"]["texts"])
    return {
        "id": tried.id,
        "overrides": list(map(shown_override, asked.overrides)),
        "edits": [
            edit_drafts.shown({"path": f"message {at}", "old": [old], "new": [new]}) for at, _, old, new in edits
        ],
        "code": asked.code,
        "spent": results.of(tried).spent,
        "warnings": tries.warnings(tried, replies),
        "is_going": any(it.is_awaited for it in replies),
        "replies": [
            (it, call_tabs.result_parts(it.call, cells, None) if it.call and it.status == "finished" else [])
            for it in replies
        ],
    }
