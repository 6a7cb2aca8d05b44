"""`forkpoint replay` for files. The light install's command has only this and `record`."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from importlib import metadata
from pathlib import Path

from forkpoint.errors import ForkpointError, InvalidError
from forkpoint.store.call_names import ON_LOADING
from forkpoint.text import printable

SUFFIX = ".forkpoint"
_ONLY_REPLAY = "This is the light install, which only replays files and records. For the rest, install forkpoint."


def add_arguments(replay: argparse.ArgumentParser, about: str) -> None:
    replay.add_argument("runs", nargs="+", metavar="FILE", help=about)
    replay.add_argument(
        "--hold", action="append", default=[], metavar="NODE", help="do not run this node: its recorded writes stand in"
    )
    replay.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="POINTER",
        help="do not compare this part, as in /stats/*/seconds",
    )
    replay.add_argument(
        "--allow-network", action="store_true", help="let steps open connections outside recorded calls"
    )
    replay.add_argument("--behaviour", action="store_true", help="also run behaviour tests, which call the model")
    replay.add_argument("--update", action="store_true", help="record the files that differ again, with live models")
    replay.add_argument(
        "--allow-tool",
        action="append",
        default=[],
        metavar="NAME",
        help="with --update, let new calls of it run for real",
    )
    replay.add_argument("--trust", action="store_true", help="replay files from outside the project too")


def is_path(argument: str) -> bool:
    return argument.endswith(SUFFIX) or os.sep in argument or os.path.exists(argument)


def replay(options: argparse.Namespace, given: list[str], python: str, extra_packages: list[str]) -> bool:
    """Prints a report for each file, and says whether none failed."""
    from forkpoint import pointers  # the other commands start without these
    from forkpoint.hosting.file_replay.client import Interpreter
    from forkpoint.testing.exact import ExactOptions
    from forkpoint.testing.runner import Options, Runner, Verdict

    if not options.update and any(not it.startswith(ON_LOADING) for it in options.allow_tool):
        raise InvalidError("--allow-tool goes with --update. A test never runs a tool for real.")
    for pointer in options.ignore:
        pointers.split(pointer)
    paths, exact = _files(given), ExactOptions(options.hold, options.ignore, options.allow_network)
    asked = Options(Path.cwd(), "--", options.behaviour, options.update, options.trust, options.allow_tool, exact)
    verdicts = []
    with contextlib.closing(Runner(asked, Interpreter(python, extra_packages))) as runner:
        for path, following in zip(paths, [*paths[1:], None], strict=True):
            verdicts.append((outcome := runner.run(path, following)).verdict)
            print(f"{printable(str(path))}: {outcome.report}" if given != [str(path)] else outcome.report, flush=True)
            if outcome.warning:
                print(f"Warning: {outcome.warning}", flush=True)
    if len(paths) > 1:
        print(", ".join(f"{verdicts.count(it)} {it.name.lower()}" for it in Verdict if it in verdicts))
    return Verdict.FAILED not in verdicts


def _files(given: list[str]) -> list[Path]:
    found: list[Path] = []
    for path in map(Path, given):
        inside = [
            it for it in sorted(path.rglob(f"*{SUFFIX}")) if it.is_file() and not _is_hidden(it.relative_to(path))
        ]
        if path.is_dir() and not inside:
            raise InvalidError(f"{path} has no {SUFFIX} file.")
        found += inside if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part in ("node_modules", "site-packages") for part in path.parts)


def main() -> None:
    if sys.argv[1:2] and sys.argv[1] != "replay" and not sys.argv[1].startswith("-"):
        sys.exit(f"forkpoint: {_ONLY_REPLAY}")
    top = argparse.ArgumentParser(prog="forkpoint", description=_ONLY_REPLAY)
    top.add_argument("--version", action="version", version=f"forkpoint-lite {metadata.version('forkpoint-lite')}")
    commands = top.add_subparsers(dest="command", required=True)
    commands.add_parser("record", help="run a command, and record it")  # it reads its own arguments
    command = commands.add_parser("replay", help="run files as tests")
    add_arguments(command, f"a {SUFFIX} file, or a folder of them")
    options = top.parse_args()
    try:
        sys.exit(0 if replay(options, options.runs, sys.executable, []) else 1)
    except ForkpointError as error:
        sys.exit(f"forkpoint: {error}")
    except BrokenPipeError:
        os._exit(1)  # a clean exit would try to flush again
    except KeyboardInterrupt:
        sys.exit(130)
