"""What the start form begins with, and the input and the options from a filled one."""

from __future__ import annotations

import base64
import json
from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpRequest, QueryDict

from debugger.showing import forms, hold_form, input_fit
from forkpoint import settings
from forkpoint.errors import InvalidError
from forkpoint.hosting import sandbox_setting
from forkpoint.masking import masks
from forkpoint.masking.sealed_text import hide_settings, shown
from forkpoint.store.runs import OS
from runs.actions import given_files, inputs
from runs.actions.new_runs import RunOptions
from runs.models import Agent, Run, SavedInput
from runs.queries import runs, saved_inputs, values

_ORIGIN_GONE = (
    "The form has masks for the secrets of a saved input or a run that has since been replaced or deleted."
    " Type each secret in the place of its mask, or load the form again."
)


@dataclass(frozen=True)
class Origin:
    """A saved input, or the agent's last run. A mask that is left in the form stands for one of its secrets."""

    id: str
    input: Any
    options: RunOptions

    @classmethod
    def of_run(cls, run: Run) -> Origin:
        kept: dict[str, Any] = {"approve": run.approve, "sandbox": run.sandbox, "stream_tokens": run.stream_tokens}
        kept["files"] = run.given_paths
        return cls(str(run.id), values.json_of(run.input), RunOptions(run.context, run.config, **kept))

    @classmethod
    def of_saved(cls, saved: SavedInput) -> Origin:
        return cls(str(saved.id), saved.input, RunOptions(**saved_inputs.readable(saved).options))


def context(agent: Agent, origin: Origin | None) -> dict[str, Any]:
    suggested = agent.description.get("suggested", {})
    files = agent.description.get("files")
    first = RunOptions(context=suggested.get("context"), sandbox="os" if files else False, files=files)
    options = origin.options if origin else first
    return {
        "origin": origin.id if origin else "",
        "options": replace(options, break_when=options.break_when or ""),
        "input": forms.input_form(agent, shown(origin.input) if origin else suggested.get("input")),
        "context": forms.form("context", agent.description.get("context"), hide_settings(options.context)),
        "config": forms.as_text(hide_settings(options.config)) if options.config else "",
        "holds": hold_form.context(agent, options.approve or {}),
        "streams_tokens": _streams_by_default() if options.stream_tokens is None else options.stream_tokens,
        "must_sandbox": sandbox_setting.required(),
        "sandbox": sandbox_setting.chosen(options.sandbox),
        "paths": "\n".join(options.files or ()),
        "has_settings": bool(options.config or options.context) or "context" in suggested,
    }


def read(request: HttpRequest) -> tuple[Any, RunOptions]:
    posted = request.POST
    typed = {part: forms.read(posted, part) for part in ("input", "context", "config")}
    origin = _origin(posted) or Origin("", None, RunOptions())
    text = json.dumps(typed, ensure_ascii=False)
    if posted.get("origin") and not origin.id and (masks.HIDDEN in text or masks.MASK.search(text)):
        raise InvalidError(_ORIGIN_GONE)
    streams = "stream_tokens" in posted
    options = RunOptions(
        context=inputs.unmasked(typed["context"], origin.options.context),
        config=inputs.unmasked(typed["config"], origin.options.config),
        paused="paused" in posted,
        sandbox="os" if posted.get("sandbox") == OS else bool(posted.get("sandbox")),
        files=_files(request) if posted.get("sandbox") == OS else None,
        stream_tokens=None if streams == _streams_by_default() else streams,
        breakpoints=inputs.parse_json(posted.get("breakpoints") or "[]", "breakpoints"),
        approve=hold_form.read(posted),
        break_when=posted.get("break_when"),
    )
    return {} if typed["input"] is None else inputs.with_secrets_of(origin.input, typed["input"]), options


def misfit(agent: Agent, saved: SavedInput) -> str:
    """Empty if it fits. It does while the schemas are unchanged: a factory's may depend on its config."""
    if saved.schemas == saved_inputs.schemas_of(agent):
        return ""
    found = input_fit.problems(agent.description, saved.input, saved.options.get("context"))
    return f"{saved.name!r} no longer fits this agent. {' '.join(found[:5])}" if found else ""


def _files(request: HttpRequest) -> list[Any]:
    uploads = request.FILES.getlist("uploads")
    given_files.check_size(sum(it.size or 0 for it in uploads))
    paths = filter(None, map(str.strip, request.POST.get("paths", "").splitlines()))
    return [*paths, *({"name": it.name, "base64": base64.b64encode(it.read()).decode()} for it in uploads)]


def _origin(posted: QueryDict) -> Origin | None:
    agent, key = posted.get("agent", ""), runs.as_id(posted.get("origin"))
    if (saved := SavedInput.objects.filter(pk=key).first()) and saved.agent == agent:
        return Origin.of_saved(saved)
    run = runs.visible().filter(pk=key).first() if "origin" in posted else runs.last_started(agent)
    return Origin.of_run(run) if run and run.agent == agent else None


def _streams_by_default() -> bool:
    return settings.is_on("FORKPOINT_STREAM_TOKENS")
