"""The flags of the commands that work on runs."""

import argparse
import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

Parser = argparse.ArgumentParser
_RUN = "the start of a run's id, its name, or `last`"
_EXITS = "exit codes: 0 finished, 1 refused, 3 waits for a person, 4 failed or cancelled, 5 still going"
_CHECK = "true for a good run: a CEL expression over output, state and calls, or FILE.py:FUNCTION"


def add_commands(add: Callable[..., Parser]) -> None:
    def command(name: str, purpose: str, *examples: str, reads: bool = False, waits: bool = False) -> Parser:
        shown = "\n".join(f"  forkpoint {name} {it}".rstrip() for it in examples)
        made = add(
            name,
            help=purpose,
            description=f"{purpose[0].upper()}{purpose[1:]}.",
            epilog=f"examples:\n{shown}" + f"\n\n{_EXITS}" * waits,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        made.set_defaults(command="loop", action=name.replace("-", "_"), only_reads=reads, file=[], timeout=math.inf)
        made.add_argument("--json", action="store_true", help="print the API's JSON, whole")
        made.add_argument("--data", metavar="DIR", help="the data folder, if serve was given one")
        if reads and name != "agents":
            made.add_argument("--file", action="append", metavar="FILE", help="read the runs of this .forkpoint file")
            made.add_argument("--max-chars", type=int, metavar="N", help="allow more than 20,000 characters")
        if waits:
            made.add_argument("--timeout", type=_amount, metavar="SECONDS", help="stop waiting then; the work goes on")
        return made

    command("agents", "list the agents", "", reads=True)
    _runs(
        command(
            "runs",
            "list runs, newest first",
            "",
            "--agent support --status failed",
            "--tool refund --since 2h",
            reads=True,
        )
    )
    examples: tuple[str, ...] = (
        "last",
        "3f2a --at 7",
        "3f2a --call 12",
        "3f2a --at 7 --path /order",
        "tests/refund.forkpoint",
    )
    _show(command("show", "print a run's outline, or a part of the run", *examples, reads=True))
    compare = command("compare", "print how two runs differ", "3f2a 9c1e", "last", reads=True)
    compare.add_argument("run", metavar="RUN", help=f"{_RUN}; alone, it is compared with its parent")
    compare.add_argument("other", nargs="?", metavar="OTHER")
    examples = "support 'Where is order A17?'", """reorder --input '{"sku": "A1"}' --guarded"""
    _start(command("start", "start a run, and wait for it", *examples, waits=True))
    examples = (
        "last --at 7 --set /order/amount=40",
        "last --at 0 --prompt 'Guess when you can' 'Never guess'",
        "last --at 0 --model anthropic:claude-haiku-4-5",
        """last --call 12 --set /content='"Out of stock"'""",
        "last --at 0      # on today's code, after a fix",
    )
    _fork(command("fork", "fork a run with changes, wait, and print how it differs", *examples, waits=True))
    examples = (
        """last --at 0 --prompt curt warm -n 10 --check '!calls.exists(c, c.name == "refund")'""",
        "last --at 0 --check checks.py:is_right      # today's code against the recorded code",
    )
    _experiment(command("experiment", "fork many times with and without a change, and count", *examples, waits=True))
    examples = "last --check 'output.total == 150'", "last --question 'Is the amount right?' --rule search=live"
    _bisect(command("bisect", "find the step that decided a bad ending", *examples, waits=True))
    for name, purpose in (("wait", "wait for"), ("cancel", "cancel")):
        made = command(name, f"{purpose} a run, an experiment or a search", "last", waits=name == "wait")
        made.add_argument("run", metavar="RUN", help=f"{_RUN}; or the whole id of an experiment or a search")
    examples = "last refund", """last no-refund --check '!calls.exists(c, c.name == "refund")'"""
    _save_test(command("save-test", "write a run or an experiment into the project's tests", *examples))
    mcp = add("mcp", help="serve these actions to a coding agent, over stdio")
    mcp.add_argument("--data", metavar="DIR", help="the data folder, if serve was given one")
    add("skill", help="print the skill file that teaches a coding agent the loop")


def _runs(runs: Parser) -> None:
    for name, meaning in {
        "agent": "of this agent",
        "status": "with this status",
        "text": "with these words in the name, the input, the outcome or the error",
        "tool": "that called this tool",
        "error": "with this text in an error",
        "thread": "of this thread",
        "since": "begun since then: 30m, 24h, 7d, or a time with its zone",
        "experiment": "the forks of this experiment",
    }.items():
        runs.add_argument(f"--{name}", metavar="TEXT", help=meaning)
    runs.add_argument("--limit", type=int, default=20, metavar="N", help="(default: 20)")
    runs.add_argument("--offset", type=int, default=0, metavar="N", help="leave out the first N")


def _show(show: Parser) -> None:
    show.add_argument("run", metavar="RUN", help=f"{_RUN}; or a .forkpoint file")
    part = show.add_mutually_exclusive_group()
    part.add_argument("--at", type=int, metavar="N", help="this checkpoint: its step, its changes and its state")
    part.add_argument("--call", type=int, metavar="N", help="this call: the prompt or the arguments, and the result")
    part.add_argument("--steps", metavar="FIRST-LAST", help="these steps, with nothing folded")
    show.add_argument("--path", metavar="POINTER", help="one value of the state, or with --call of /request or /result")
    show.add_argument("--offset", type=int, default=0, metavar="N", help="with --path, from this item or character on")


def _start(start: Parser) -> None:
    start.add_argument("agent", metavar="AGENT")
    start.add_argument("message", nargs="?", metavar="MESSAGE", help="a user's message, or a smolagents task")
    start.add_argument("--input", type=_json, metavar="JSON", help="the whole input. Any JSON can be given as @FILE")
    _settings(start)
    start.add_argument(
        "--guarded", action="store_true", help="ask a person before each tool that is not always allowed"
    )


def _settings(command: Parser) -> None:
    command.add_argument(
        "--config", type=_json, metavar="JSON", help="LangGraph's config; a fork's is merged into its run's"
    )
    command.add_argument("--context", type=_json, metavar="JSON", help="the agent's context, likewise")


def _changes(command: Parser) -> None:
    add = command.add_argument
    add("run", metavar="RUN", help=_RUN)
    add("--at", type=int, metavar="N", help="the checkpoint to go on from")
    add("--call", type=int, metavar="N", help="in place of --at: change this call's result, with --result or --set")
    edit: dict[str, Any] = {"action": "append", "dest": "edits", "default": []}
    add("--set", type=_edit("replace"), metavar="POINTER=JSON", help="replace a value", **edit)
    add("--add", type=_edit("add"), metavar="POINTER=JSON", help="add a key, or an item: /list/- appends", **edit)
    add("--remove", type=lambda path: {"op": "remove", "path": path}, metavar="POINTER", help="remove a value", **edit)
    add(
        "--result",
        type=lambda text: _edit("replace")(f"={text}"),
        metavar="JSON",
        help="the call's whole result",
        **edit,
    )
    many: dict[str, Any] = {"action": "append", "default": []}
    add(
        "--prompt",
        nargs=2,
        metavar=("OLD", "NEW"),
        help="replace text in system prompts and tools' descriptions",
        **many,
    )
    add("--model", metavar="[PROVIDER:]NAME", help="ask this model")
    add("--without-tool", metavar="NAME", help="do not offer the model this tool", **many)
    add("--node", metavar="NAME", help="apply --prompt, --model and --without-tool only there")
    add("--stub", type=_pair, metavar="TOOL=JSON", help="give every call of this tool that result", **many)
    add("--live", metavar="TOOL", help="run every call of this tool for real, without asking", **many)
    add("--reroute", action="store_true", help="choose the next nodes again, from the edited state")
    _settings(command)
    add("--code", choices=("today", "recorded"), help="(default: as its parent, which at first is today's)")


def _fork(fork: Parser) -> None:
    _changes(fork)
    fork.add_argument("--models", choices=("live", "reuse", "strict"), default="live", help="(default: live)")
    modes = "guarded", "reuse", "live", "strict"
    fork.add_argument(
        "--tools", choices=modes, default="guarded", help="guarded reuses a recorded result, or asks a person"
    )


def _judged(command: Parser) -> None:
    check = command.add_mutually_exclusive_group(required=True)
    check.add_argument("--check", metavar="CHECK", help=_CHECK)
    check.add_argument(
        "--question", dest="check", type=_question, metavar="TEXT", help="for a model to answer yes or no"
    )
    _rules(command)


def _rules(command: Parser) -> None:
    meaning = (
        "for a call that is not in the recording: nearest (the default) gives the result of the most similar one, stop"
        " ends the fork, and live makes the call. * is any other tool"
    )
    command.add_argument("--rule", action="append", default=[], type=_rule, metavar="TOOL=RULE", help=meaning)


def _experiment(experiment: Parser) -> None:
    _changes(experiment)
    _judged(experiment)
    experiment.add_argument("-n", type=int, default=10, metavar="N", help="the forks of each side (default: 10)")


def _bisect(bisect: Parser) -> None:
    bisect.add_argument("run", metavar="RUN", help=_RUN)
    _judged(bisect)
    bisect.add_argument("--forks", type=int, metavar="N", help="the most forks (default: 100)")
    bisect.add_argument("--dollars", type=_amount, metavar="N", help="the most that they may cost (default: 5)")
    bisect.add_argument("--code", choices=("today", "recorded"), help="(default: recorded)")


def _save_test(save: Parser) -> None:
    save.add_argument("run", metavar="RUN", help=f"{_RUN}; or the whole id of an experiment")
    save.add_argument("name", metavar="NAME", help="of the test's file")
    save.add_argument("--check", action="append", default=[], help=f"makes it a behaviour test. It is {_CHECK}")
    save.add_argument("--tries", type=int, metavar="N", help="of a behaviour test (default: 5)")
    save.add_argument("--must-pass", type=int, metavar="N", help="how many of those tries (default: four in five)")
    _rules(save)


def _json(text: str) -> Any:
    try:
        return json.loads(Path(text[1:]).read_bytes() if text.startswith("@") else text, parse_constant=_refuse)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{text[1:]} cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        remedy = "" if text.startswith("@") else """. A text needs double quotes, as in '"like this"'"""
        raise argparse.ArgumentTypeError(f"{text[:60]!r} is not JSON ({error}){remedy}") from error


def _refuse(word: str) -> None:
    raise ValueError(f"JSON has no {word}")


def _pair(text: str) -> tuple[str, Any]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise argparse.ArgumentTypeError(f"{text[:60]!r} has no =")
    return name, _json(value)


def _edit(operation: str) -> Callable[[str], dict[str, Any]]:
    return lambda text: dict(zip(("op", "path", "value"), (operation, *_pair(text)), strict=True))


def _rule(text: str) -> tuple[str, str]:
    name, _, rule = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text[:60]!r} is not of the form TOOL=RULE")
    return name, rule


def _question(text: str) -> dict[str, str]:
    return {"question": text}


def _amount(text: str) -> float:
    if not text.replace(".", "", 1).isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")
    return float(text)
