"""What a command gives back, and the texts that need nothing but the API's JSON."""

import enum
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from debugger.quoting import code
from forkpoint.text import plural

Item = dict[str, Any]
MOST_LISTED = 20


class Exit(enum.IntEnum):
    DONE = 0
    WAITS_FOR_A_PERSON = 3
    FAILED = 4  # the run, the experiment or the search, which also may have been cancelled
    STILL_GOING = 5


@dataclass(frozen=True)
class Report:
    """Only one of its two forms is worked out."""

    text: Callable[[], str]
    data: Callable[[], Any]
    exit: Exit = Exit.DONE
    aside: str = ""  # what the JSON does not say


_VERDICTS = {
    "better": "better than the baseline",
    "worse": "worse than the baseline",
    "chance": "within chance of the baseline",
    "unchecked": "no verdict, since the check gave errors or was never reached",
    "open": "no verdict, since some forks are left out",
}


_ENDINGS = {
    "missed": "did not pass the check",
    "failed": "failed with an error",
    "stopped": "stopped by a rule",
    "unanswered": "came to a call that no rule could answer",
    "check_error": "gave the check an error",
    "not_started": "not started",
}


def of_agents(listed: Item) -> str:
    lines = [
        f"- {code(it['name'], 80)}, {it['kind']}" + (f": {code(it['error'], 200)}" if it["error"] else "")
        for it in listed["items"][:50]
    ]
    lines += [f"… and {listed['count'] - len(lines):,} more, which --json lists."] * (listed["count"] > len(lines))
    return (
        "\n".join(lines) or "There is no agent. `forkpoint serve TARGET` offers one, and `forkpoint record` finds one."
    )


def of_experiment(found: Item) -> str:
    parts = [
        f"# Experiment {found['id']}: {found['status']}",
        _check(found),
        found["error"] and code(found["error"], 1000),
    ]
    parts += [_side(side, side is found["baseline"]) for side in (found["baseline"], *found["variants"])]
    return "\n\n".join(filter(None, [*parts, _usage(found["usage"])]))


def of_search(found: Item) -> str:
    run, span = found["run"][:8], found["range"]
    finding = {
        "step": f"Step {found['step']} decided it. "
        f"Checkpoint {found['checkpoint']} is the last from which the run could still go well."
        f" Next: `forkpoint show {run} --at {found['step']}`, and for a fork that passed,"
        f" `forkpoint compare {run} {(found['passing_fork'] or '')[:8]}`.",
        "start": f"It fails even from checkpoint {found['first']}, the first that was searched. The fault is in"
        " the prompt, the code, the input or a recorded result, or before that checkpoint.",
        "not_repeated": "It does not fail again: forks pass even from the last checkpoint.",
    }.get(found["finding"])
    if finding:
        finding += f" The search is {min(99, int(100 * found['confidence']))}% sure."
    elif span and any(it["judged"] for it in found["points"]):
        others = ["it fails from the start"] * span["includes_start"] + ["it does not fail again"] * span[
            "includes_end"
        ]
        finding = ", or ".join(
            [f"Not settled. The last good checkpoint is from {span['first']} to {span['last']}", *others]
        )
        finding += "." + f" The budget of {found['limit']} ran out." * bool(found["limit"])
    rates = ", ".join(f"{it['checkpoint']}: {it['passed']}/{it['judged']}" for it in found["points"])
    substituted = ", ".join(
        f"{code(name, 60)} ×{count}" for name, count in [*found["substituted_calls"].items()][:MOST_LISTED]
    )
    parts = [
        f"# Search {found['id']}: {found['status']}",
        _check(found),
        found["error"] and code(found["error"], 1000),
        finding or "No fork has given a verdict.",
        rates and f"Forks that passed, by checkpoint: {rates}.",
        substituted
        and f"These got the result of a call with other arguments, which can spoil a good fork: {substituted}.",
        _usage(found["usage"]),
    ]
    return "\n\n".join(filter(None, parts))


def of_saved_test(saved: Item) -> str:
    paths = ", ".join(code(it, 300) for it in saved.get("paths") or [saved["path"]])
    commands = " or ".join(code(it, 500) for it in saved["commands"])
    notes = (code(it, 500) for it in saved.get("notes", [])[:MOST_LISTED])
    return "\n\n".join([f"Wrote {paths}, in {code(saved['folder'], 300)}.", f"Run it there with {commands}.", *notes])


def _check(found: Item) -> str:
    return f"Check: {code(found['check'] if isinstance(found['check'], str) else json.dumps(found['check']), 500)}"


def _side(side: Item, is_baseline: bool) -> str:
    counts = ", ".join(f"{count} {_ENDINGS.get(name, name)}" for name, count in side["counts"].items() if count)
    chance = "" if side.get("p_value") is None else f" (p = {side['p_value']:.2g})"
    lines = [f"## {'Baseline' if is_baseline else 'Variant'} {code(side['name'], 200)}: {counts}"]
    lines += [f"It is {_VERDICTS[side['verdict']]}{chance}."] if side.get("verdict") in _VERDICTS else []
    examples = {it["outcome"]: it for it in reversed(side["forks"]) if it["run"]}
    lines += [
        f"- For example, {_ENDINGS.get(name, name)}: {it['run'][:8]}"
        + (f", {code(it['detail'], 150)}" if it["detail"] else "")
        for name, it in list(examples.items())[:4]
    ]
    lines += [f"- Warning, of {plural(it['forks'], 'fork')}: {code(it['text'], 200)}" for it in side["warnings"][:3]]
    return "\n".join(lines)


def _usage(usage: Item) -> str:
    known = "" if usage["cost"] is None else f", ${usage['cost']:.2g}"
    unknown = f", and {plural(usage['unpriced_calls'], 'call')} with no known price" * bool(usage["unpriced_calls"])
    return f"Spent: {plural(usage['input_tokens'] + usage['output_tokens'], 'token')}{known}{unknown}."
