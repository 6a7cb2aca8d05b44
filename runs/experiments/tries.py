"""Sends one recorded model call again with changes, and goes on from one of its replies.

A try is an experiment. Each of its forks runs the call's step again from the recording, since only there is the agent's
own client at hand, and ends as soon as that one call has.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

from forkpoint.errors import InvalidError, NotFoundError, WrongMomentError
from forkpoint.overrides import override, prompt_parts, replacements
from forkpoint.replay import replay_options
from forkpoint.store.call_rules import ANY_CALL, STOP
from forkpoint.store.calls import CallKind
from forkpoint.store.run_options import EditedPrompt
from runs.actions import forks
from runs.experiments import new_experiments, results, tool_rules
from runs.experiments.new_experiments import Variant
from runs.models import Call, Experiment, Run, Trial
from runs.queries import agents, timeline, values

MOST_REPLIES = 10
MOST_LISTED = 20

Texts = dict[tuple[int, int], str]  # the new ones, by the number of the message and of the text in it


@dataclass(frozen=True)
class Reply:
    number: int  # from 1
    call: Call | None  # None until it is sent, or if it could not be
    problem: str
    is_awaited: bool

    @property
    def status(self) -> str:
        return "running" if self.is_awaited else "finished" if self.call and not self.problem else "failed"


def model_call(run: Run, key: int) -> Call:
    call = timeline.call(run, key)
    if call.kind != CallKind.MODEL:
        raise InvalidError(f"Call {key} is of a {call.kind}, and only a model's call has a prompt.")
    return call


def run_to_fork(run: Run, call: Call) -> Run:
    """The one that made the call, whose overrides are those that the prompt shows."""
    return run if call.run.is_deleted else call.run


def start(run: Run, call: Call, changes: forks.ForkChanges, texts: Texts, size: int) -> Experiment:
    if not 1 <= size <= MOST_REPLIES:
        raise InvalidError(f"A try asks for 1 to {MOST_REPLIES} replies, not {size}.")
    run = run_to_fork(run, call)
    prompt = EditedPrompt(_replacements(call, texts), len(run.overrides), is_try=True)
    replay = {**replay_options.checked("strict", "strict"), "prompt": asdict(prompt)}
    changes = tool_rules.applied(replace(changes, call=call.pk, reply=call.pk, replay=replay), {ANY_CALL: STOP})
    forks.order_for(run, timeline.checkpoint(run, call.checkpoint), forks.sealed(run, changes))  # or it says why not
    agents.forkable(run.agent)
    trials = [Trial(parent=run, checkpoint=call.checkpoint) for _ in range(size)]
    return new_experiments.store(
        Experiment.TRY, run, call.checkpoint, [Variant(changes)], trials, details={"call": call.pk}
    )


def get(key: object) -> Experiment:
    return results.get(key, Experiment.TRY)


def of_call(run: Run, call: Call) -> list[Experiment]:
    """The newest first."""
    found = Experiment.objects.filter(kind=Experiment.TRY, run=run_to_fork(run, call), details={"call": call.pk})
    return list(found.select_related("run").order_by("-created_at")[:MOST_LISTED])


def changes_of(tried: Experiment) -> forks.ForkChanges:
    return new_experiments.variants_of(tried)[0].changes


def replies(tried: Experiment) -> list[Reply]:
    attempts = results.of(tried).attempts
    sent = Call.objects.filter(run__trial__experiment=tried, kind=CallKind.MODEL.value, source__in=("live", "cached"))
    calls = {it.run_id: it for it in sent.select_related("run").order_by("-id")}  # the first is the outermost
    found = []
    for number, attempt in enumerate(attempts, 1):
        call = calls.get(attempt.run.id) if attempt.run else None
        is_going = attempt.standing in results.GOING
        if call and call.status in ("finished", "failed"):
            found.append(Reply(number, call, call.error, is_awaited=False))
        else:
            problem = "" if is_going else tried.error or attempt.trial.detail or "It was cancelled."
            found.append(Reply(number, call, problem, is_going))
    return found


def warnings(tried: Experiment, sent: list[Reply]) -> list[str]:
    """Where what was sent is not just the recorded call with the changes."""
    call = next((it.call for it in sent if it.call), None)
    if call is None:
        return []
    own = enumerate(changes_of(tried).overrides, len(tried.run.overrides))
    found = [f"This changed nothing in the call: {override.words(it)}." for at, it in own if at not in call.overridden]
    recorded = timeline.call(tried.run, tried.details["call"])
    if call.key.rpartition(" ")[0] != recorded.key.rpartition(" ")[0]:
        found.append(
            "The agent does not ask just what it did then. The try has the recorded messages, with the tools and the"
            " options that the agent gives now."
        )
    return found


def go_on(tried: Experiment, number: int, changes: forks.ForkChanges, paused: bool = False) -> Run:
    """A fork in which the call has that reply, and later calls have the try's overrides."""
    reply = next((it for it in replies(tried) if it.number == number), None)
    if reply is None:
        raise NotFoundError(f"This try has no reply {number}. They are numbered from 1 to {tried.size}.")
    if reply.status != "finished" or reply.call is None:
        raise WrongMomentError(f"Reply {number} {'has not come yet' if reply.is_awaited else 'failed'}.")
    asked = changes_of(tried)
    changes = replace(
        changes,
        call=asked.call,
        reply=reply.call.pk,
        overrides=asked.overrides,
        code=changes.code or asked.code,
        replay={**changes.replay, "prompt": {**asked.replay["prompt"], "is_try": False}},
    )
    return forks.fork(tried.run, tried.checkpoint, changes, paused)


def _replacements(call: Call, texts: Texts) -> list[list[Any]]:
    """Only what differs is kept, so the secrets in the rest of a text stay as they were."""
    messages = prompt_parts.messages_in(values.json_of(call.request)["messages"]) if texts else []
    found = []
    for (message, part), text in texts.items():
        if not 0 <= message < len(messages):
            raise InvalidError(f"The prompt has no message {message}. They are numbered from 0 to {len(messages) - 1}.")
        if not 0 <= part < len(own := messages[message].texts):
            raise InvalidError(f"Message {message} has no text {part}. It has {len(own)}, numbered from 0.")
        found += [[message, part, *pair] for pair in replacements.smallest(own[part].value, text)]
    return found
