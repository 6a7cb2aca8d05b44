"""Tries a function or a question in this process, which has loaded the agent and runs nothing else."""

from __future__ import annotations

import gc
from dataclasses import replace

from forkpoint.hosting.checks import functions, questions
from forkpoint.hosting.loading import agent_setup, run_resources
from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.integrations import plain_prompts
from forkpoint.masking import SECRETS
from forkpoint.recording.context import left_alone
from forkpoint.recording.kept_answers import KEPT
from forkpoint.store.checks import Judging, Verdict
from forkpoint.store.protocols import Reader
from forkpoint.store.runs import RunRecord, Span
from forkpoint.text import one_line, storable

LONGEST_REASON = 1000


def verdict(found: FoundTarget, reader: Reader, run: RunRecord, asked: Judging) -> Verdict:
    """Raises InvalidError if there is no such function or model. A model is found among those of `run`'s agent."""
    if isinstance(check := asked.check, str):
        function = functions.load(found.target, check)
        KEPT.is_loading = False
        with left_alone():
            said = Verdict(None) if asked.case is None else functions.call(function, asked.case, found.runner)
    else:
        (row,) = reader.timeline([Span(run.id, run.head or 0, run.head or 0)])
        supplies = run_resources.for_check(reader, run, row)
        with agent_setup.open_agent(found, run.config, run.context, supplies) as loaded, left_alone():
            KEPT.is_loading = False
            model = plain_prompts.find(
                check.get("model"), check.get("provider"), asked.used, loaded.kind, gc.get_objects()
            )
            said = questions.ask(model, check, asked.case)
    return replace(said, reason=one_line(storable(SECRETS.mask(said.reason)), LONGEST_REASON))
