"""Checks a CEL expression, and tries it on stored values, in a process that has limits on its time and memory.

    with Expression("output.total > 100", ["output", "state"]) as check:
        verdict = check.test({"output": values.read(run.output), "state": values.read(row.state)})

A variable is a stored `Value`, of which only the named keys are read, or plain JSON. Secrets stay masked.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forkpoint.errors import InvalidError, UnavailableError
from forkpoint.expressions import cel_process, named_parts, source
from forkpoint.text import printable
from forkpoint.values.stored_value import Value

AT_A_CHECKPOINT = ("state", "ran", "next")
LONGEST = 2000
SECONDS = 2  # of processor time, for one batch
MEGABYTES = 1024
BATCH_BYTES, BATCH_SIZE = 1 << 19, 50
MOST_REMEMBERED = 20_000
AT_ONCE, TURN_SECONDS = 4, 3
OVER_LIMIT = f"it needs more than {SECONDS} s or {MEGABYTES:,} MB for one checkpoint"

_TURNS = threading.BoundedSemaphore(AT_ONCE)


class TooCostlyError(InvalidError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"The expression was stopped: {reason}. Name smaller parts of the state, or nest fewer loops.")


@dataclass(frozen=True)
class ExpressionResult:
    """True, false, or neither: then `missing` is the key that was not there, or `error` is a clause that says why."""

    is_true: bool = False
    missing: str | None = None
    error: str | None = None


class Expression:
    """A compiled expression.

    Raises InvalidError if the text is wrong, saying where. Close it, and use it from one thread at a time.
    """

    python = sys.executable  # an agent's process is given Forkpoint's own, which has the library

    def __init__(self, text: object, names: Sequence[str]) -> None:
        if not isinstance(text, str) or not text.strip() or len(text) > LONGEST or printable(text) != text:
            raise InvalidError(f"An expression is text of 1 to {LONGEST:,} characters, such as {names[0]}.total > 100.")
        self.text, self.need = text, source.needs(text, names)
        self._opened = source.opened(text)
        self._known: dict[Hashable, ExpressionResult] = {}
        self._process: subprocess.Popen[bytes] | None = None
        try:
            source.check_names(text, names, **self._start())
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Expression:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with contextlib.suppress(OSError), process:
                process.kill()

    def test(self, variables: Mapping[str, Any]) -> ExpressionResult:
        """Raises TooCostlyError at a limit, after which it can still be used."""
        return self.test_all([variables])[0]

    def test_all(self, cases: Sequence[Mapping[str, Any]], deadline: float | None = None) -> list[ExpressionResult]:
        """Cases whose named parts are the same are tried once. The deadline is in `time.monotonic()`."""
        if len(self._known) > MOST_REMEMBERED:
            self._known.clear()
        named = self.need.keys.items()
        for name, need in named:
            named_parts.preload([case[name] for case in cases if isinstance(case[name], Value)], need)
        fingerprints = [tuple(named_parts.fingerprint(case[name], need) for name, need in named) for case in cases]
        batch: dict[Hashable, bytes] = {}
        for fingerprint, case in zip(fingerprints, cases, strict=True):
            if fingerprint not in self._known and fingerprint not in batch:
                batch[fingerprint] = _encoded(
                    {name: named_parts.named_json(case[name], need, name, self._opened) for name, need in named}
                )
            if len(batch) >= BATCH_SIZE or sum(map(len, batch.values())) > BATCH_BYTES:
                self._try(batch, deadline)
                batch = {}
        self._try(batch, deadline)
        return [self._known[fingerprint] for fingerprint in fingerprints]

    def _try(self, batch: dict[Hashable, bytes], deadline: float | None) -> None:
        if not batch:
            return
        if deadline is not None and time.monotonic() > deadline:
            raise TooCostlyError("it takes too long for this many checkpoints")
        if self._process is None:
            self._start()
        if (answers := self._ask(b"[%b]" % b",".join(batch.values()))) is not None:
            self._known.update(zip(batch, (ExpressionResult(**answer) for answer in answers), strict=True))
        elif len(batch) == 1:
            raise TooCostlyError(OVER_LIMIT)
        else:  # each may be within the limit alone
            for mark, case in batch.items():
                self._try({mark: case}, deadline)

    def _start(self) -> dict[str, list[str]]:
        command = [self.python, "-P", cel_process.__file__, str(SECONDS), str(MEGABYTES << 20)]
        # An agent's environment has its keys, and perhaps the paths of another Python.
        kept = ("HOME", "LD_LIBRARY_PATH", *(("PYTHONPATH",) if self.python == sys.executable else ()))
        environment = {name: os.environ[name] for name in kept if name in os.environ}
        try:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment
            )
        except OSError as error:
            raise UnavailableError(f"No process could be started for the expression: {error}.") from error
        answer = self._ask(_encoded(self.text))
        if answer is None:
            raise UnavailableError("The process that reads the expression ended. Try again, or make it simpler.")
        if "error" in answer:
            raise source.syntax_error(self.text, answer["error"])
        return dict(answer)

    def _ask(self, line: bytes) -> Any:
        """None if the process has died."""
        assert self._process and self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(line + b"\n")
            self._process.stdin.flush()
            return json.loads(self._process.stdout.readline())
        except (OSError, ValueError):
            self.close()
            return None


@contextlib.contextmanager
def turn() -> Iterator[None]:
    """For an expression that a request brings, since each is a process that may take MEGABYTES."""
    if not _TURNS.acquire(timeout=TURN_SECONDS):
        raise UnavailableError(f"{AT_ONCE} other expressions are being tried. Try again in a moment.")
    try:
        yield
    finally:
        _TURNS.release()


def check(text: object, names: Sequence[str]) -> str:
    """The text, if it is an expression over these variables."""
    with turn(), Expression(text, names) as expression:
        return expression.text


def _encoded(data: Any) -> bytes:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
