"""Runs one file after another, and says what came of each."""

from __future__ import annotations

import contextlib
import enum
import functools
import os
import re
import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from forkpoint.errors import ForbiddenError, ForkpointError, InvalidError
from forkpoint.hosting.file_replay.client import Interpreter, ReplayProcesses, StaleFileError
from forkpoint.store.call_rules import ANY_CALL
from forkpoint.store.run_file import writing
from forkpoint.store.run_file.contents import RunFile
from forkpoint.store.run_file.portable_text import Machine
from forkpoint.store.run_file.reading import RunFileText
from forkpoint.store.run_file.records import SUFFIX, TestPlan
from forkpoint.testing import behaviour, exact, project, update
from forkpoint.testing.exact import ExactOptions
from forkpoint.testing.replays import Subject
from forkpoint.text import printable

DIFFERENCES = ".forkpoint-differences"
_TO_UPDATE = "If the change is intended, record the test again with {}update."
_TO_ALLOW = (
    "To let it be made, add {0}allow-tool {1}. With {0}update too, the file keeps the result of a request or a command."
)
_BEFORE_THE_FORK = "This test is a fork, and that call came before its edit. Record a new run, and save that."
_UNTRUSTED = "It is outside {}, and replaying a file runs it as code. If you trust it, add {}trust."


class Verdict(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    SKIPPED = enum.auto()


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    report: str
    warning: str = ""  # about a test that passed
    is_updated: bool = False


@dataclass(frozen=True)
class Options:
    folder: Path  # where the user is, in the project
    flag: str = "--"  # how its flags start, for messages
    behaviour: bool = False
    update: bool = False
    trust: bool = False
    allowed: list[str] = field(default_factory=list)
    exact: ExactOptions = field(default_factory=ExactOptions)


class Runner:
    def __init__(self, options: Options, interpreter: Interpreter) -> None:
        self._options, self._python, self._top = options, interpreter.python, project.top_of(options.folder)
        self._processes = ReplayProcesses(interpreter, [ANY_CALL] if options.exact.allow_network else options.allowed)
        self._read_ahead: dict[Path, tuple[Subject, Machine] | None] = {}

    def close(self) -> None:
        self._processes.close()

    def run(self, path: Path, following: Path | None = None) -> Outcome:
        """The file that is `following` is read while this one is being played."""
        flag, opened = self._options.flag, self._read_ahead.get(path)
        self._read_ahead, self._processes.meanwhile = {}, functools.partial(self._open_ahead, following)
        try:
            outcome = self._run(path, *(opened or self._open(path)))
        except update.NotUpdatedError as error:
            remedy = f" To let it run for real, add {flag}allow-tool {shlex.quote(error.name)}." if error.name else ""
            outcome = Outcome(Verdict.FAILED, f"{error}{remedy}")
        except StaleFileError as error:
            remedy = (
                _TO_ALLOW.format(flag, shlex.quote(error.permission)) if error.permission else _TO_UPDATE.format(flag)
            )
            outcome = Outcome(Verdict.FAILED, f"{error} {remedy}")
        except ForkpointError as error:
            outcome = Outcome(Verdict.FAILED, f"It could not be replayed. {error}")
        return replace(outcome, report=_without_controls(outcome.report))

    def _open_ahead(self, path: Path | None) -> None:
        if path and path not in self._read_ahead and not self._options.update:
            self._read_ahead[path] = None
            with contextlib.suppress(Exception):  # it is raised again in that file's turn
                self._read_ahead[path] = self._open(path)

    def _open(self, path: Path) -> tuple[Subject, Machine]:
        options, text = self._options, RunFileText.at(path)
        target = project.target_of(text.agent, self._starts(path))
        if not (options.trust or project.is_project(self._top, target)):
            raise ForbiddenError(_UNTRUSTED.format("any project", options.flag))
        machine = Machine(target.root, self._python)
        return Subject(text.contents(machine), target, self._processes), machine

    def _run(self, path: Path, subject: Subject, machine: Machine) -> Outcome:
        options, plan = self._options, subject.file.test or TestPlan(strength="exact")
        if plan.strength == "behaviour" and not options.behaviour:
            return Outcome(
                Verdict.SKIPPED, f"A behaviour test calls the model, so it runs only with {options.flag}behaviour."
            )
        given = replace(
            options.exact, hold=[*plan.hold, *options.exact.hold], ignore=[*plan.ignore, *options.exact.ignore]
        )
        if options.update:
            is_exact = plan.strength == "exact"
            new, report = (
                update.of_exact(subject, given, options.allowed)
                if is_exact
                else update.of_behaviour(subject, plan, options.allowed)
            )
            if new:
                _write(path, new, machine)
            return Outcome(Verdict.PASSED, report, is_updated=new is not None)
        if plan.strength == "behaviour":
            report, failed = behaviour.run(subject, plan)
            kept = self._keep(path, failed, machine)
            return Outcome(Verdict.FAILED, f"{report}\n{kept}") if failed else Outcome(Verdict.PASSED, report)
        result = exact.run(subject, given)
        kept, remedy = self._keep(path, result.differing, machine), _TO_UPDATE.format(options.flag)
        if result.differing:
            return Outcome(Verdict.FAILED, "\n".join([result.report, kept, remedy]))
        if result.changed_tools:
            return Outcome(Verdict.FAILED, _stale(result, subject.file, options.flag))
        return Outcome(Verdict.PASSED, result.report, _uncompared(result.uncompared_tools))

    def _keep(self, path: Path, failed: RunFile | None, machine: Machine) -> str:
        """Writes the run that failed, or removes the one that failed before. Says how to open it."""
        inside = path.resolve().relative_to(self._top) if self._is_inside(path) else Path(path.name)
        kept = self._top / DIFFERENCES / inside.with_suffix(SUFFIX)
        try:
            if failed is None:
                kept.unlink(missing_ok=True)
            else:
                kept.parent.mkdir(parents=True, exist_ok=True)
                (self._top / DIFFERENCES / ".gitignore").write_text("*\n")
                _write(kept, failed, machine)
        except (OSError, ForkpointError) as error:
            return f"The run could not be kept: {error}"
        return f"To open it in Forkpoint: forkpoint import {shlex.quote(os.path.relpath(kept))}"

    def _is_inside(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self._top)

    def _starts(self, path: Path) -> list[Path]:
        """The folders in which to look for its agent, the nearest first."""
        above, here = path.resolve().parents, self._options.folder.resolve()
        if not self._is_inside(path) and not self._options.trust:
            raise ForbiddenError(_UNTRUSTED.format(f"the project {self._top}", self._options.flag))
        inside = [it for it in (*above, here, *here.parents) if it.is_relative_to(self._top)]
        return list(dict.fromkeys([*inside, *(() if self._is_inside(path) else above)]))


def _stale(result: exact.ExactResult, file: RunFile, flag: str) -> str:
    allowing = " ".join(f"{flag}allow-tool {shlex.quote(it)}" for it in result.changed_tools)
    remedy = f"To run it for real and record the test again, use {flag}update {allowing}"
    return (
        f"The code of {', '.join(result.changed_tools)} has changed since this was recorded. It may have effects that"
        f" cannot be replayed, so it did not run and was not tested.\n"
        f"{remedy if result.stretch == file.main.run.id else _BEFORE_THE_FORK}"
    )


def _uncompared(tools: list[str]) -> str:
    if not tools:
        return ""
    return (
        f"This was recorded on another version of Python, so a change to {', '.join(tools)} would not be noticed."
        " Replay it on the version that recorded it."
    )


def _write(path: Path, file: RunFile, machine: Machine) -> None:
    """A file that is there stays whole until the new one is."""
    file.number_from_one()
    draft, data = path.with_name(f".{path.name}.{os.getpid()}"), writing.as_bytes(file, machine)
    try:
        draft.write_bytes(data)
        draft.replace(path.resolve())
    except OSError as error:
        raise InvalidError(f"{path} could not be written: {error.strerror}.") from error


def _without_controls(text: str) -> str:
    """A prompt or a result must not steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: ascii(found[0])[1:-1], printable(text))
