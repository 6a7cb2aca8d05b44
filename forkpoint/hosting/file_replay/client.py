"""Starts the processes that replay files, and keeps them for the next file of the same agent."""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from forkpoint import settings
from forkpoint.errors import ForkpointError, LoadError
from forkpoint.hosting import orders, process
from forkpoint.hosting.file_replay import jobs
from forkpoint.hosting.file_replay.jobs import Job, LoadingAnswers, Played
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.process import preloaded_libraries
from forkpoint.hosting.process.agent_needs import AgentNeeds
from forkpoint.hosting.process.exits import describe_exit
from forkpoint.hosting.projects import environment
from forkpoint.integrations.files import scratch
from forkpoint.masking import setting_names
from forkpoint.masking.known_secrets import placeholder_for
from forkpoint.rebuilding import recipes
from forkpoint.store import checks
from forkpoint.store.run_file.contents import RunFile
from forkpoint.values.cells import references

MOST_KEPT = 4
MOST_STARTS = 20
_BOOT = str(Path(process.__file__).with_name("boot.py"))
_NO_TRACING = dict.fromkeys(("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"), "false")
_VARIABLE = re.compile(r"\b(?!PYTHON|LD_|DYLD_|FORKPOINT)[A-Za-z][A-Za-z\d]*(?:_[A-Za-z\d]+)+\b")


class StaleFileError(LoadError):
    """The agent asks for something as it loads that it did not when the file was recorded."""


@dataclass(frozen=True)
class Interpreter:
    python: str = sys.executable
    extra_packages: Sequence[str] = ()


class ReplayProcesses:
    def __init__(self, interpreter: Interpreter, allowed_on_loading: Sequence[str] = ()) -> None:
        self._allowed = list(allowed_on_loading)
        self._interpreter, self._key = interpreter, os.urandom(32).hex()
        self._idle: dict[str, _Process] = {}
        self._needs: dict[str, AgentNeeds] = {}
        self.meanwhile: Callable[[], object] = lambda: None  # is called while a job is being played

    def play(self, target: Target, job: Job, is_offline: bool, renews: bool = False) -> Played:
        answers, variables = _kept_in(job.file, is_offline, renews)
        answers = replace(answers, allowed=self._allowed)
        if cell := job.file.runs[job.run].run.recipe:
            text = recipes.text_in(job.file.read(cell))
            variables = sorted({*variables, *filter(_takes_placeholder, recipes.Recipe.parse(text).variables)})
            target = replace(target, recipe=text) if target.is_recorded else target
        given = {**_zone(job.file.header.utc_offset), **(_NO_TRACING if is_offline else {})}
        key = json.dumps([asdict(target), answers.cells, is_offline, renews, answers.uses_smolagents, variables, given])
        loaded = self._idle.pop(key, None) or self._load(target, answers, variables, given)
        try:
            loaded.send(orders.Play(jobs.packed(job)), checks.SECONDS if job.judging else None)
            self.meanwhile()
            event = loaded.hear()
            if event.get("is_copy"):
                self._idle[key] = loaded
        except TimeoutError:
            return Played(job.file, "", [], checks.Verdict(None, checks.TOO_SLOW))
        finally:
            ended = [] if key in self._idle else [loaded]
            for it in [*ended, *(self._idle.pop(old) for old in list(self._idle)[:-MOST_KEPT])]:
                it.kill()
        if event["event"] != "played":
            raise _error(event)
        played: Played = jobs.unpacked(event["played"])
        runs, blobs = {**job.file.runs, **played.file.runs}, {**job.file.blobs, **played.file.blobs}
        return replace(played, file=replace(job.file, runs=runs, blobs=blobs))

    def close(self) -> None:
        while self._idle:
            self._idle.popitem()[1].kill()
        scratch.remove_abandoned()

    def _load(self, target: Target, answers: LoadingAnswers, variables: list[str], given: dict[str, str]) -> _Process:
        """With a live model, a key gets a placeholder only once the agent has failed to load without one."""
        needs, corrected = self._needs.setdefault(str(target), AgentNeeds()), set[tuple[str, str]]()
        supplied = set(variables if answers.is_offline else ())
        for _ in range(MOST_STARTS):
            found = environment.of(target, fills=not needs.has_own_dotenv)
            own = {**found.variables, **given, preloaded_libraries.SETTING: json.dumps(needs.overrides)}
            started = _Process(
                self._interpreter, {**own, **{it: placeholder_for(it) for it in supplied if not own.get(it)}}
            )
            order = orders.Load(
                asdict(target), "", [self._key], found.filled, sorted(needs.unsteady), True, jobs.packed(answers)
            )
            patience = settings.number("FORKPOINT_LOAD_TIMEOUT", 120)
            try:
                started.send(order, patience)
                event = started.hear()
            except TimeoutError:
                started.kill()
                raise LoadError(
                    f"The agent did not load within {patience:g} s. Raise FORKPOINT_LOAD_TIMEOUT."
                ) from None
            except BaseException:
                started.kill()
                raise
            if event["event"] == "loaded":
                return started
            started.kill()
            named = [it for it in _VARIABLE.findall(event.get("error", "")) if it.isupper()]
            wanted = {it for it in (*variables, *filter(_takes_placeholder, named)) if not own.get(it)}
            if event["event"] == "start_over":
                needs.learn(event, corrected)
            elif wanted <= supplied or event.get("is_stale"):
                raise _error(event, f"{target.name} does not load. ")
            else:
                supplied |= wanted
        raise LoadError(
            f"{target.name} does not load. Its code keeps changing variables that libraries read on import."
        )


class _Process:
    def __init__(self, interpreter: Interpreter, variables: dict[str, str]) -> None:
        self._socket, theirs = socket.socketpair()
        self._lines = self._socket.makefile("rb")
        command = [interpreter.python, _BOOT, "forkpoint.hosting.file_replay.process", *interpreter.extra_packages]
        with theirs:
            self._process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, env=variables, start_new_session=True
            )

    def send(self, order: orders.Order, patience: float | None) -> None:
        self._socket.settimeout(patience)
        with contextlib.suppress(ConnectionError):  # its exit is the next event
            self._socket.sendall(json.dumps(orders.to_json(order)).encode() + b"\n")

    def hear(self) -> dict[str, Any]:
        with contextlib.suppress(ConnectionError, ValueError):
            return dict(json.loads(self._lines.readline()))
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        return {"event": "exit", "code": self._process.returncode}

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._lines.close()
        self._socket.close()


def _error(event: dict[str, Any], prefix: str = "") -> ForkpointError:
    if event.get("is_stale"):
        stale = StaleFileError(event["error"])
        stale.permission = event.get("permission")
        return stale
    said = (event.get("error") or describe_exit(event)).removesuffix(
        "\nFix it and save: the agent loads again by itself."
    )
    return LoadError(prefix + said)


def _kept_in(file: RunFile, is_offline: bool, renews: bool) -> tuple[LoadingAnswers, list[str]]:
    """Also the names of the variables that held secrets. An exact replay has nothing new."""
    runs = [it.run for it in file.runs.values() if not it.run.replay.get("is_test")]
    kept = [file.read(it.kept_answers) for it in runs if it.kept_answers]
    cells = [it.text for it in kept if any(value.kind == "dict" for _, value in it.entries())]
    level, blobs = [key for cell in cells for key in references(json.loads(cell))], dict[str, bytes]()
    for key in level:
        if key not in blobs:
            level += references(json.loads(blobs.setdefault(key, file.blobs[key])))
    listed = (name.scalar for it in kept if (names := it.get("variables")) for _, name in names.entries())
    variables = sorted({it for it in listed if isinstance(it, str) and _takes_placeholder(it)})
    uses_smolagents = any(row.kind == "smolagents" for it in file.runs.values() for row in it.rows.values())
    return LoadingAnswers(list(dict.fromkeys(cells)), blobs, is_offline, renews, uses_smolagents), variables


def _takes_placeholder(name: str) -> bool:
    return bool(_VARIABLE.fullmatch(name) and setting_names.secret_part(name, placeholder_for(name)))


def _zone(minutes: int) -> dict[str, str]:
    """The agent reads the clock as it did when it was recorded. POSIX counts the offset westwards."""
    if minutes * 60 == time.localtime().tm_gmtoff:
        return {}
    return {"TZ": f"LOCAL{'-' if minutes > 0 else '+'}{abs(minutes) // 60}:{abs(minutes) % 60:02}"}
