"""One top-level call of an agent while the user's own program makes it."""

from __future__ import annotations

import functools
import json
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from forkpoint.masking import SECRETS, Secrets, sealed_text
from forkpoint.recording import context
from forkpoint.recording.context import Context, here
from forkpoint.recording.followed_variables import FollowedVariables
from forkpoint.recording.session import Session
from forkpoint.store.files import FileLimits
from forkpoint.store.run_file.records import SavedApproval
from forkpoint.store.runs import RunEnding
from forkpoint.store.spool.writer import SpoolWriter
from forkpoint.text import one_line, storable


@dataclass(frozen=True)
class AgentCall:
    """How the program called its graph or its agent."""

    kind: str
    subject: Any
    input: Any
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    follows: str | None = None  # the id of the checkpoint that it starts from
    is_resumed: bool = False
    is_async: bool = False


class _GivingUp:
    """Ends the recording at an error, which goes no further. A step enters a dozen, so it is no generator."""

    def __init__(self, session: GuestSession) -> None:
        self._session = session

    def __enter__(self) -> None:
        is_inside = context.own_session() is self._session
        self._token = None if is_inside else context.enter(Context(self._session))

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if self._token:
            context.leave(self._token)
        if isinstance(error, Exception):
            self._session.give_up(error)
        return isinstance(error, Exception)


class GuestSession(Session):
    """An error of its own ends the recording with a gap, and never reaches the program."""

    writer: SpoolWriter
    file_limits: FileLimits

    def __init__(self, writer: SpoolWriter, secrets: Secrets, when_over: Callable[[], None]) -> None:
        super().__init__(writer)
        self.secrets, self._when_over = secrets, when_over
        self.is_open, self.calls.guard = True, functools.partial(_guard_of, weakref.ref(self))
        self.variables = FollowedVariables()
        self.store: Any = None  # the graph's
        self.store_places: set[str] = set()  # those that it has found or written
        self.remembered: set[str] = set()  # the namespaces of the subgraphs with a memory that it has entered
        self.emptied: dict[tuple[str, str], list[str]] = {}  # as in a worker's session
        self.questions: dict[str, list[SavedApproval]] = {}  # by the id of the interrupt that asks them

    def guard(self) -> AbstractContextManager[None]:
        """For Forkpoint's own work, from any thread."""
        return _GivingUp(self)

    def give_up(self, error: BaseException) -> None:
        self.cut_short(failure_of(error))

    def cut_short(self, reason: str) -> None:
        if self.is_open:
            self.is_open = False
            self.writer.give_up(reason)
            self._when_over()

    def abandon(self) -> None:
        """In a forked child, where another thread may have held any of its locks."""
        self.is_open, self.has_ended, self.writer.is_over = False, True, True
        self.writer.lock, self.activity.lock = threading.RLock(), threading.RLock()
        self.output.renew_lock()

    def as_json(self, value: Any) -> Any:
        """As it may be stored. JSON keeps its secrets, sealed, and anything else is stored as a page would show it."""
        try:
            return sealed(json.loads(json.dumps(value, allow_nan=False)))
        except (TypeError, ValueError):
            return self.codec.look(value)

    def stop(self, status: str) -> None:
        """Ends it with no result: it waits, is paused, or was cancelled."""
        self.count_open_step()
        self._end(RunEnding(status))

    def close(self) -> None:
        """The program's call is over. What holds the program's objects is let go at once."""
        with suppress(Exception):
            self.variables.close()
        self.is_open, self.has_ended = False, True
        self.store = self.activity.root = None
        self._reported.clear()
        self._when_over()


def _guard_of(reference: Callable[[], GuestSession | None]) -> AbstractContextManager[None]:
    """By a weak reference, so that a session goes when its call ends, and leaves no work for the garbage collector."""
    return session.guard() if (session := reference()) else suppress(Exception)


@dataclass
class SkippedCall:
    """A top-level call that is not recorded, so neither are the agents that it calls."""

    has_ended: bool = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        stack = ExitStack()
        stack.enter_context(context.entered(Context(skipped=self)))
        try:
            yield
        finally:
            with suppress(ValueError):  # the garbage collector ends it, in another context
                stack.close()


Begin = Callable[[Callable[[], AgentCall]], GuestSession | None]  # never raises; None if the call is not recorded


def sealed(data: Any) -> Any:
    """With no key to seal a secret with, it is masked."""
    return sealed_text.sealed(SECRETS, data) if SECRETS.keys else SECRETS.mask_json(data)


def is_top_level() -> bool:
    """Whether an agent that starts here is inside no other's call."""
    found = here()
    if found.skipped:
        return found.skipped.has_ended
    return found.session is None or found.session.has_ended or bool(found.task and found.task.has_ended)


def failure_of(error: BaseException) -> str:
    place = next(reversed([*traceback.walk_tb(error.__traceback__)]), None)
    where = f" in {place[0].f_globals.get('__name__')}, line {place[1]}" if place else ""
    return storable(f"Forkpoint's recorder failed{where}: {one_line(f'{type(error).__name__}: {error}', 300)}")
