"""The commands that read, start, fork and measure runs."""

import argparse
import json
import shutil
import sys

from debugger.quoting import plain
from debugger.terminal import acting, connection, reading
from debugger.terminal.connection import Api, given
from debugger.terminal.reports import Report
from debugger.terminal.waiting import Patience, Work
from forkpoint.errors import ForkpointError

_FILTERS = ("agent", "status", "text", "tool", "error", "thread", "since", "experiment", "limit", "offset")


class _Progress:
    """One line on a terminal, and nothing in a pipe."""

    def __init__(self) -> None:
        self.work: Work | None = None

    def show(self, work: Work, words: str) -> None:
        self.work = work
        if sys.stderr.isatty():
            line = " ".join(plain(f"{work.name}: {words or 'started'}").split())
            print(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.work and sys.stderr.isatty():
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def run(options: argparse.Namespace) -> None:
    named = (getattr(options, name, None) or "" for name in ("run", "other"))
    files = list(dict.fromkeys([*options.file, *(it for it in named if it.endswith(".forkpoint"))]))
    progress = _Progress()
    try:
        with connection.connected(options.data, files, options.only_reads) as api:
            try:
                report = _act(api, options, Patience(options.timeout, progress.show))
            finally:
                progress.clear()
            _print(report, options.json)
    except KeyboardInterrupt:
        if work := progress.work:
            print(f"\nIt goes on. To stop it: forkpoint cancel {work.name} {api.flags}".rstrip(), file=sys.stderr)
        raise
    except ForkpointError as error:
        started = f" {progress.work.name} had started, and may go on." if progress.work else ""
        raise ForkpointError(plain(str(error)) + started) from error
    sys.exit(report.exit)


def _print(report: Report, as_json: bool) -> None:
    """Always in UTF-8, which a pipe with no locale would refuse."""
    text = json.dumps(report.data(), indent=2) if as_json else "\n\n".join(filter(None, [report.text(), report.aside]))
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()
    if as_json and report.aside:
        print(report.aside, file=sys.stderr)


def _act(api: Api, options: argparse.Namespace, patience: Patience) -> Report:
    def some(*names: str) -> connection.Query:
        return given({name: getattr(options, name) for name in names})

    rules = {"unrecorded": dict(options.rule)} if getattr(options, "rule", None) else {}
    match options.action:
        case "agents":
            return reading.agents(api)
        case "runs":
            return reading.runs(api, some(*_FILTERS), options.max_chars)
        case "show":
            part = reading.Part(**some("at", "call", "path", "steps", "offset"))
            return reading.show(api, options.run, part, options.max_chars)
        case "compare":
            return reading.compare(api, options.run, options.other, options.max_chars)
        case "start":
            asked = some("config", "context", "guarded")
            return acting.start(api, options.agent, options.message, options.input, asked, patience)
        case "fork":
            return acting.fork(api, options.run, _changes(options), some("models", "tools"), patience)
        case "experiment":
            return acting.experiment(api, options.run, _changes(options), some("n", "check") | rules, patience)
        case "bisect":
            asked = some("check", "code") | rules | {"budget": some("forks", "dollars")}
            return acting.bisect(api, options.run, asked, patience)
        case "wait":
            return acting.wait(api, options.run, patience)
        case "cancel":
            return acting.cancel(api, options.run)
    return acting.save_test(api, options.run, options.name, options.check, some("tries", "must_pass") | rules)


def _changes(options: argparse.Namespace) -> acting.Changes:
    if options.call is None and any(it["path"] == "" for it in options.edits):
        raise ForkpointError("--result goes with --call.")
    same = {name: getattr(options, name) for name in ("at", "call", "edits", "model", "node", "reroute", "code")}
    return acting.Changes(
        **same,
        prompt=options.prompt,
        without_tools=options.without_tool,
        live_tools=options.live,
        stubs=dict(options.stub),
        config=options.config,
        context=options.context,
    )
