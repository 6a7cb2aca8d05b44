from __future__ import annotations

import argparse
import os
import re
import sys
from datetime import timedelta
from importlib import import_module, metadata

from debugger.accounts.roles import ROLES
from debugger.terminal import arguments
from forkpoint.errors import ForkpointError
from forkpoint.guest.launcher import command as record_command
from forkpoint.store.runs import MONTY, OS
from forkpoint.testing import command as testing_command
from runs import policy

SETTINGS = "debugger.settings"
_FOR_MAINTAINERS = ("makemigrations", "check")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="forkpoint", description="A time-travel debugger for LangGraph and smolagents agents."
    )
    top.add_argument("--version", action="version", version=f"forkpoint {version()}")
    commands = top.add_subparsers(dest="command", required=True)
    serve = commands.add_parser("serve", help="start the database, the workers and the web server")
    record = commands.add_parser("record", help=record_command.PURPOSE)  # `record.main` reads its own arguments
    _add_data(record)
    record_command.add_arguments(record)
    _add_data(commands.add_parser("stop", help="stop the serve that record left in the background"))
    worker = commands.add_parser("worker", help="start a worker alone, for FORKPOINT_DATABASE_URL")
    for command in (serve, worker):
        command.add_argument(
            "targets",
            nargs="*",
            metavar="TARGET",
            help="a langgraph.json, a folder with one, file.py:name, package.module:name, or a script file.py",
        )
        command.add_argument("--python", metavar="PATH", help="the interpreter that agents run in")
        command.add_argument(
            "--setup", metavar="MODULE:CALLABLE", help="called in an agent's process before it is imported"
        )
        command.add_argument(
            "--workers", type=_count, default=32, metavar="N", help="how many runs go at once (default: 32)"
        )
        command.add_argument(
            "--approve",
            action="append",
            default=[],
            metavar="NAME",
            help="in every run, hold this tool or node for a person; also `code` or `plan`. Give it once for each name",
        )
        sandboxes = command.add_mutually_exclusive_group()
        for flag, kind, where in (("--sandbox", MONTY, "in Monty"), ("--os-sandbox", OS, "in confined CPython")):
            told = f"in every run, sandbox the code that models write: {where}, unless the run chooses the other"
            sandboxes.add_argument(flag, dest="sandbox", action="store_const", const=kind, help=told)
        command.add_argument("--no-examples", action="store_true", help="with no TARGET, offer only recorded agents")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument(
        "--port", type=_port, default=8642, help="the port to listen on; 0 takes a free one (default: 8642)"
    )
    _add_data(serve)
    serve.add_argument("--no-browser", action="store_true", help="do not open the sign-in link")
    serve.add_argument("--background", help=argparse.SUPPRESS)  # the descriptors of its socket and its notice
    worker.add_argument("--ready-fd", type=int, help=argparse.SUPPRESS)
    arguments.add_commands(commands.add_parser)
    _add_people(commands.add_parser("people", help="add, list, change and remove the people who can sign in"))
    _add_replay(commands.add_parser("replay", help="replay files or runs on today's code, as tests"))
    _add_export(commands.add_parser("export", help="write a run or its family to one file"))
    _add_import(commands.add_parser("import", help="load a .forkpoint file, or copy a thread from a checkpointer"))
    _add_prune(commands.add_parser("prune", help="delete old runs, and give back the space that nothing uses"))
    return top


def _add_prune(prune: argparse.ArgumentParser) -> None:
    prune.add_argument(
        "--older-than", type=_age, metavar="AGE", help="delete ended runs that have been idle for this long: 12h, 30d"
    )
    prune.add_argument("--agent", metavar="NAME", help="with --older-than, only this agent's runs")
    prune.add_argument("--dry-run", action="store_true", help="list what would go, and change nothing")
    prune.add_argument("--shrink", action="store_true", help="return the space to the disk; runs and pages wait")
    _add_data(prune)


def _add_export(export: argparse.ArgumentParser) -> None:
    export.add_argument("run", metavar="RUN", help="the start of a run's id, its name, or `last`")
    export.add_argument("--family", action="store_true", help="every run in its family")
    export.add_argument("--output", metavar="FILE", help="where to write; - for standard output")
    export.add_argument(
        "--format", choices=("html", "json", "forkpoint"), help="(default: by the end of FILE, or else html)"
    )
    _add_data(export)


def _add_import(command: argparse.ArgumentParser) -> None:
    command.set_defaults(command="import_threads")  # no module can be named `import`
    command.add_argument("source", metavar="SOURCE", help="a .forkpoint file, a PostgreSQL URL or a SQLite file")
    command.add_argument("--trust", action="store_true", help="let the runs of a .forkpoint file be forked")
    command.add_argument("--thread", metavar="ID", help="the thread to copy; without it, the threads are listed")
    command.add_argument("--agent", metavar="NAME", help="the agent whose code wrote it")
    command.add_argument("--config", metavar="JSON", default="{}", help="the config for a factory, and for forks")
    command.add_argument("--context", metavar="JSON", default="null", help="the context, likewise")
    _add_data(command)


def _add_replay(replay: argparse.ArgumentParser) -> None:
    testing_command.add_arguments(replay, "a .forkpoint file, a folder of them, or a stored run, named as for show")
    replay.add_argument("--python", metavar="PATH", help="the interpreter that the agents of files run in")
    _add_data(replay)


def _add_data(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--data", metavar="DIR", help="where the database lives (default: one folder for each working folder)"
    )


def _add_people(people: argparse.ArgumentParser) -> None:
    actions = people.add_subparsers(dest="action", required=True)
    for name, purpose in {
        "add": "add a person; asks for their password, or reads it from standard input",
        "list": "print each name and role",
        "role": "change a person's role",
        "password": "set a person's password, which signs them out",
        "token": "make an API token for a person, and print it",
        "remove": "remove a person, with their tokens",
    }.items():
        action = actions.add_parser(name, help=purpose, description=purpose)
        if name != "list":
            action.add_argument("name", metavar="NAME")
        if name in ("add", "role"):
            action.add_argument("--role", required=True, choices=ROLES)
        if name == "token":
            action.add_argument("--label", metavar="TEXT", help="what it is for (default: when it was made)")
        _add_data(action)


def main() -> None:
    if sys.argv[1:2] and sys.argv[1] in _FOR_MAINTAINERS:
        os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS
        import_module("django.core.management").execute_from_command_line()
        return
    options = parser().parse_args()
    try:
        policy.require(getattr(options, "approve", []))
        if sandbox := getattr(options, "sandbox", None):
            policy.require_sandbox(sandbox)
        import_module(f"debugger.commands.{options.command}").run(options)
    except ForkpointError as error:
        sys.exit(f"forkpoint: {error}")
    except BrokenPipeError:
        os._exit(1)  # a clean exit would try to flush again
    except KeyboardInterrupt:
        sys.exit(130)


def _count(text: str) -> int:
    if not text.isdigit():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 up")
    return int(text)


def _age(text: str) -> timedelta:
    if not re.fullmatch("[0-9]{1,4}[smhdw]", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not an age such as 90m, 12h, 30d or 8w")
    return timedelta(seconds=int(text[:-1]) * {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}[text[-1]])


def _port(text: str) -> int:
    if not text.isdigit() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
    return int(text)


def version() -> str:
    try:
        return metadata.version("forkpoint")
    except metadata.PackageNotFoundError:
        return "(not installed)"
