"""The part of a dialog that asks for a check (`experiments/check_form.html`), and the check from a filled one."""

from __future__ import annotations

import json
from typing import Any

from django.http import QueryDict

from forkpoint.errors import InvalidError
from forkpoint.overrides.providers import model_in
from forkpoint.store import checks
from runs.experiments import outcome_check
from runs.models import Experiment, Run
from runs.queries import values


def context(run: Run) -> dict[str, Any]:
    """It starts with the check that the agent's last experiment had."""
    earlier = (it.condition for it in Experiment.objects.filter(run__agent=run.agent).only("condition").reverse()[:50])
    last = next(filter(None, earlier), "")
    used = [name for name, _ in outcome_check.models_of(run)]
    question = last if isinstance(last, dict) else {}
    model = ":".join(question[it] for it in ("provider", "model") if it in question)
    return {
        "kind": checks.kind_of(last),
        checks.kind_of(last): checks.text_of(last),
        "model": "" if [model] == used[:1] else model,
        "with_original": question.get("original"),
        "used": used,
        "example": example(run),
    }


def read(posted: QueryDict, text: str | None = None) -> Any:
    """With a text, the check of the chosen kind that has this text."""
    kind = posted.get("check-kind", "expression")
    text = posted.get("check" if kind == "expression" else f"check-{kind}", "") if text is None else text
    if kind == "function":
        return {"function": text.strip()}
    if kind == "question":
        model = model_in(posted.get("check-model", ""))
        return {"question": text, **model, **({"original": True} if "check-original" in posted else {})}
    if kind != "expression":
        raise InvalidError("The kind of check is not as the page makes it. Reload the page.")
    return text


def example(run: Run) -> str:
    """An expression in the shape of this run's output."""
    output = values.read(run.output) if run.output else None
    if output is None or output.kind == "scalar":
        return 'output.contains("text")' if output is None or isinstance(output.scalar, str) else "output == 42"
    if output.get("messages"):
        return 'output.messages[size(output.messages) - 1].content.contains("text")'
    names = [key for key, _ in output.entries(0, 1)] if output.kind != "list" else []
    return f"output[{json.dumps(names[0])}] == 42" if names else "size(output) > 0"
