"""Seeks a run's overrides in today's version of its files."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from forkpoint.errors import ForkpointError
from forkpoint.masking import sealed_text
from forkpoint.text import printable
from runs.models import Call, Run
from runs.queries import agents, kept_source
from runs.source.edits.suggestions import Suggestions, suggested
from runs.source.today import TodaysFiles, UnshownError

MOST_PROBES = 6


def among(given: Sequence[Any]) -> list[Any]:
    """Those of the overrides that can have a place in the source."""
    return [it for it in given if it.keys() & {"replace", "model"}]


def for_overrides(run: Run, given: Sequence[Any]) -> Suggestions:
    """`run` tells which files to search, and which models were used: a fork with these overrides, or its parent."""
    if not (wanted := sealed_text.shown(among(given))):
        return Suggestions()
    try:
        holder = run if run.sources or not run.parent else run.parent
        today = TodaysFiles.of(
            run, kept_source.read(kept_source.span_of_step(holder, None).files), agents.known(run.agent)
        )
        models = _models_before(run, wanted) if any("model" in it for it in wanted) else []
        folder, files = _files(today, [word for it in wanted for word in _probes(it, models)])
    except ForkpointError as error:
        return Suggestions(problem=printable(f"Its place in the source cannot be sought. {error}"))
    return suggested(folder, files, wanted, models)


def _files(today: TodaysFiles, probes: list[str]) -> tuple[str, dict[str, str]]:
    """Those that may have one of the texts, by their names from a folder that holds them all."""
    found = {}
    for name in today.kept.files:
        with suppress(UnshownError):
            if today.mentions(name, probes) and (text := today.text(name)):
                found[os.path.realpath(today.path(name))] = text  # a patch does not follow a link
    folder = os.path.commonpath([os.path.realpath(today.folder), *found])
    return printable(folder), {os.path.relpath(path, folder): text for path, text in found.items()}


def _probes(override: Any, models: list[tuple[str, str]]) -> list[str]:
    """Words of which a file must have one. A text may have its longest from a field, or be cut inside it."""
    if "model" in override:
        return [override["model"], *(name for _, name in models)]
    old, new = (re.findall(r"[A-Za-z\d]+", override["replace"][side]) for side in ("old", "new"))
    changed = [it for it in old if it not in new][:MOST_PROBES]
    return [*changed, *(it for words in (old, new) for it in sorted(words, key=len)[-MOST_PROBES:])] if old else [""]


def _models_before(run: Run, wanted: list[Any]) -> list[tuple[str, str]]:
    keys = [it for it in (run.id, run.parent_id, run.family, *(span[0] for span in run.inherits)) if it]
    chosen = [it["model"] for it in (*wanted, *run.overrides) if "model" in it]
    calls = Call.objects.filter(run__in=keys, kind="model").exclude(name__in=chosen)
    return list(calls.order_by("node", "name").values_list("node", "name").distinct())
