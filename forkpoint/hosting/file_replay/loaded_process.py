"""Loads one agent, and plays jobs with it.

Where that is safe, each job gets a copy of the process as it was after loading. Otherwise the process plays one job.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import json
import mmap
import os
import random
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from forkpoint.hosting import orders, sandbox_setting
from forkpoint.hosting.file_replay import jobs, written_pages
from forkpoint.hosting.file_replay.jobs import LoadingAnswers
from forkpoint.hosting.file_replay.player import Player
from forkpoint.hosting.loading import source_files, target_lookup
from forkpoint.hosting.loading.agent_setup import FoundTarget
from forkpoint.hosting.loading.target import Target
from forkpoint.hosting.process import held_resources, parent_death, restart_request, run_driver
from forkpoint.hosting.process.output_capture import OUTPUT
from forkpoint.hosting.process.preloaded_libraries import PreloadedLibraries
from forkpoint.hosting.process.worker_socket import WorkerSocket
from forkpoint.integrations.files import scratch
from forkpoint.integrations.files.process_files import PROCESS
from forkpoint.integrations.outside.compiled import library_loads
from forkpoint.integrations.outside.compiled.watch import COMPILED
from forkpoint.masking import SECRETS
from forkpoint.masking.keys import Key
from forkpoint.recording import tracebacks
from forkpoint.recording.context import left_alone
from forkpoint.recording.kept_answers import KEPT, by_key
from forkpoint.replay.loading_guard import LOADING, LoadingRules, Refusal
from forkpoint.store.call_rules import ANY_CALL
from forkpoint.text import storable
from forkpoint.values.codec import ValueCodec

_NOT_KEPT = "The agent asks for {}, outside any call, and this file has no answer to that."


def serve(client: WorkerSocket, libraries: PreloadedLibraries, order: orders.Load, answers: LoadingAnswers) -> None:
    def refuse(about: str) -> NoReturn:
        _end(client, "failed", error=storable(_NOT_KEPT.format(about)), is_stale=True)

    def stop(refusal: Refusal) -> NoReturn:
        _end(client, "failed", error=SECRETS.mask(refusal.sentence), permission=refusal.permission, is_stale=True)

    target = Target(**order.target)
    source_files.ignore_bytecode_of([target.root, *target.paths, os.path.dirname(target.source) or target.root])
    run_driver.prepare_process()
    SECRETS.keys, SECRETS.uses_placeholders = [Key(bytes.fromhex(it)) for it in order.keys], True
    SECRETS.learn_environment()
    PROCESS.enter(target.root, is_for_fork=True, may_be_copied=True)
    KEPT.is_offline, KEPT.renews = answers.is_offline, answers.renews
    try:
        codec = ValueCodec(lambda digests, new: {it: answers.blobs[it] for it in digests})
        KEPT.answer_from(kept := by_key(list(map(codec.decode, answers.cells))), refuse)
        LOADING.guard(lambda: LoadingRules(kept, answers.allowed, answers.allowed if answers.renews else ()), stop)
        COMPILED.trust(ANY_CALL in answers.allowed)
        library_loads.start_barrier_when_needed()
        if sandbox := sandbox_setting.required():
            sandbox_setting.switch_on(sandbox)
        with restart_request.if_needed(client, libraries, order) as check_restart:
            target_lookup.load(target, functools.partial(_play_jobs, client, check_restart))
    except BaseException as error:
        SECRETS.learn_environment()
        client.send("failed", error=storable(target_lookup.explain(error)))


def _play_jobs(client: WorkerSocket, check_restart: Callable[[], None], found: FoundTarget) -> None:
    check_restart()
    SECRETS.learn_environment()
    library_loads.stop()
    client.send("loaded")
    run_driver.warm_up(found)  # for each copy
    playing, pages = None, written_pages.Pages()
    while _can_be_copied():
        spare = _Copy(client, found, pages)  # it gets ready while the one before it plays
        if playing:
            imported, pages = playing.wait_for_end()
            for name in imported:  # so that only the first copies have to import it
                with contextlib.suppress(Exception):
                    importlib.import_module(name)
        spare.start()
        if playing:
            playing.reap()
        playing = spare
    if playing:
        playing.wait_for_end()
        playing.reap()
    _play(client, found, functools.partial(_end, client))


def _play(client: WorkerSocket, found: FoundTarget, end: Callable[..., NoReturn]) -> NoReturn:
    order = client.receive()
    assert isinstance(order, orders.Play)
    gc.set_threshold(100_000)  # or its first collection would go through all that the agent imported
    gc.enable()
    try:
        Player(jobs.unpacked(order.job), found, lambda played: end("played", played=played)).play()
    except BaseException as error:
        end("failed", error=storable(tracebacks.summary_of(error)))


class _Copy:
    """A copy of this process. Once it is started, it plays the next job that comes."""

    def __init__(self, client: WorkerSocket, found: FoundTarget, pages: written_pages.Pages) -> None:
        """`pages` are those that an earlier copy wrote to."""
        self._client, self._pages, self._known, drawn = client, pages, set(sys.modules), random.getstate()
        self._report, self._is_dying = mmap.mmap(-1, 1 << 20), False  # which the copy shares
        waiting, self._holding = os.pipe()  # the copy waits until this process closes its end
        with left_alone():
            self._pid = os.fork()
        if not self._pid:
            OUTPUT.passes_on = False
            random.setstate(drawn)  # Python has seeded it anew, and the agent may have seeded it on import
            parent_death.end_with_parent(signal.SIGKILL)
            os.close(self._holding)
            written_pages.copy_now(pages)
            PROCESS.become_fork()  # which starts its barrier
            os.read(waiting, 1)
            os.close(waiting)
            _play(client, found, self._end)
        os.close(waiting)

    def start(self) -> None:
        os.close(self._holding)

    def wait_for_end(self) -> tuple[list[str], written_pages.Pages]:
        """Returns the libraries that it had to import, and the pages for the next copies."""
        with self._report:
            while True:
                status = os.waitpid(self._pid, os.WUNTRACED)[1]
                line = self._report[: self._report.find(b"\n") + 1]
                if line or not os.WIFSTOPPED(status):  # otherwise somebody else has stopped it
                    break
        if os.WIFSTOPPED(status):
            self._is_dying = True
            os.kill(self._pid, signal.SIGKILL)
        elif not line:
            self._client.send("exit", code=os.waitstatus_to_exitcode(status))  # the client then ends this process too
        imported, pages = json.loads(line) if line else ([], [])
        return imported, pages or self._pages

    def reap(self) -> None:
        if self._is_dying:
            os.waitpid(self._pid, 0)

    def _end(self, event: str, **details: object) -> NoReturn:
        files = {
            name: vars(it).get("__file__")
            for name, it in list(sys.modules.items())
            if name not in self._known and type(it) is type(sys)
        }
        names = [name for name, file in files.items() if file and not tracebacks.is_users(file)]
        report = json.dumps([names, [] if self._pages else written_pages.of_this_process()])
        self._client.send(event, **details, is_copy=True)
        self._report.write(f"{report}\n".encode())
        last = max(map(int, held_resources.open_files()))
        os.closerange(3, last + 1)  # so that the next copy finds its ports and locks free
        os.kill(os.getpid(), signal.SIGSTOP)  # which the parent hears at once. An exit first frees all the memory
        os._exit(0)


def _can_be_copied() -> bool:
    """A copy has none of the other threads, and would share each connection and each file of a fork's own."""
    if sys.platform != "linux" or scratch.is_in_use():
        return False
    threads, targets = held_resources.lasting_threads(), held_resources.open_files().values()
    shared = [it for it in targets if not it.startswith("/dev/") and not it.endswith(" (deleted)")]
    return len(threads) == 1 and len(shared) == 1  # the client's socket


def _end(client: WorkerSocket, event: str, **details: object) -> NoReturn:
    client.send(event, **details)
    os._exit(0)
