"""Tries Forkpoint's hooks on a release of a library that it was not tested with."""

from __future__ import annotations

import functools
import importlib
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager

PATIENCE_SECONDS = 60
_TRIALS = {"langgraph": ".langgraph.internals.hook_check", "smolagents": ".smolagents.hook_check"}


class IncompatibleHookError(Exception):
    """A hook does not work with this release."""


@contextmanager
def trying(hook: str) -> Iterator[None]:
    """Blames this hook for any failure inside."""
    try:
        yield
    except IncompatibleHookError:
        raise
    except Exception as error:
        raise IncompatibleHookError(f"{hook} does not fit: {type(error).__name__}: {error}") from error


def expect(hook: str, found: object, right: object) -> None:
    if found != right:
        raise IncompatibleHookError(f"{hook} does not fit: it gave {found!r} in place of {right!r}.")


@functools.cache
def misfit(library: str) -> str:
    """Says which hook does not fit, or nothing. The trial patches the library, so it has a process of its own."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            signal.alarm(PATIENCE_SECONDS)
            os.write(writing, _try(library).encode(errors="replace")[:2000])
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, errors="replace") as answer:
        said = answer.read()
    return "The trial of the hooks hung or crashed." if os.waitpid(pid, 0)[1] else said


def _try(library: str) -> str:
    for name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
        del os.environ[name]  # the trial is not for the project's traces
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    try:
        with trying("A name that Forkpoint imports"):
            trial = importlib.import_module(_TRIALS[library], __package__)
        with trying("The library"):
            trial.run()
    except IncompatibleHookError as error:
        return str(error)
    return ""
