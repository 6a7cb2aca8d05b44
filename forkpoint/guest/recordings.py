"""Begins the recording of a top-level call."""

from __future__ import annotations

import functools
import os
import socket
import sys
import uuid
import zlib
from collections.abc import Callable
from typing import Any

from forkpoint.guest import activation, notebook, program_name, program_secrets, remote_server, spooler
from forkpoint.guest.options import Options
from forkpoint.guest.variables import processes
from forkpoint.guest.variables import runs as variables
from forkpoint.integrations import model_attributes, versions
from forkpoint.integrations.files.observing import runs as observed_files
from forkpoint.masking import SECRETS, Secrets, sealed_text
from forkpoint.rebuilding import capture
from forkpoint.recording import context, guest_session, tracebacks
from forkpoint.recording.context import Context
from forkpoint.recording.guest_session import AgentCall, GuestSession
from forkpoint.recording.source.loaded_files import LOADED
from forkpoint.store.files import FileLimits
from forkpoint.store.run_file.records import SavedRun
from forkpoint.store.spool.batches import Origin
from forkpoint.store.spool.writer import SpoolWriter, new_codec, now
from forkpoint.text import one_line, storable


class _Starting:
    """Stands for a session while that is being made, so that what is encoded for it has its secrets."""

    is_open = has_ended = False

    def __init__(self, secrets: Secrets) -> None:
        self.secrets = secrets


_FOLDER = activation.FOLDER
_HOST = socket.gethostname()


def begin(options: Callable[[], Options | None], describe: Callable[[], AgentCall]) -> GuestSession | None:
    try:
        if (chosen := options()) is None or not _is_sampled(call := describe(), chosen.sample):
            processes.note_unrecorded_call()
            return None
        LOADED.is_loading = False
        starting: Any = _Starting(program_secrets.for_recording())
        with context.entered(Context(starting)):
            session = GuestSession(_writer_for(call), starting.secrets, spooler.wake)
        observed_files.begin(session, FileLimits(chosen.file_bytes, bool(chosen.hidden), remote_server.is_set()))
        for sentence in versions.newer():
            session.warn(sentence)
        if not spooler.follow(session, chosen):
            return None
        variables.follow(session, call.subject, bool(chosen.hidden))
        if not chosen.only_failed:
            notebook.show_link(session.run.id)
        return session
    except Exception as error:
        spooler.note_missed(guest_session.failure_of(error))
        return None


def _thread_of(call: AgentCall) -> str | None:
    thread = call.config.get("configurable", {}).get("thread_id")
    return None if thread is None else str(thread)


def _is_sampled(call: AgentCall, share: float) -> bool:
    """A thread is recorded whole or not at all. Nothing is drawn from `random`, which the program may have seeded."""
    if share == 1:
        return True
    thread = _thread_of(call)
    return zlib.crc32(
        os.urandom(8) if thread is None else uuid.uuid5(uuid.NAMESPACE_OID, ascii(thread)).bytes
    ) < share * (1 << 32)


def _writer_for(call: AgentCall) -> SpoolWriter:
    settings = {"config": model_attributes.as_data(call.config), "context": model_attributes.as_data(call.context)}
    for part, data in {**settings, "input": call.input}.items():
        sealed_text.learn(SECRETS, part, data)
    codec, key = new_codec(), str(uuid.UUID(bytes=os.urandom(16), version=4))
    agent, thread = capture.describe(call.subject, call.config, call.context, codec, call.is_async), _thread_of(call)
    about = {
        "program": program_name.of(sys.orig_argv, sys.argv),
        "host": _HOST,
        "thread": thread and storable(thread),
        "tags": [storable(str(it)) for it in call.config.get("tags", ())],
        "metadata": codec.look(call.config.get("metadata", {})),
    }
    saved = SavedRun(
        id=key,
        family=key,
        agent=storable(agent.name),
        kind=call.kind,  # type: ignore[arg-type]
        title="",
        name=storable(one_line(os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0], 200)),
        status="running",
        input=codec.encoder().exact(call.input),
        config=guest_session.sealed(agent.config),
        context=guest_session.sealed(agent.context),
        sees_direct_calls=True,
        recorded=about,
        recipe=agent.recipe,
        created_at=now(),
    )
    origin = Origin(
        follows=call.follows,
        is_resumed=call.is_resumed,
        python=sys.executable,
        folder=_FOLDER,
        paths=_own_paths(tuple(sys.path)),
        file=agent.file,
        attribute=agent.attribute,
    )
    return SpoolWriter(origin, saved, codec)


@functools.lru_cache(maxsize=4)
def _own_paths(path: tuple[Any, ...]) -> list[str]:
    folders = (os.path.normpath(os.path.join(_FOLDER, it)) for it in path if isinstance(it, str))
    return [it for it in dict.fromkeys(folders) if tracebacks.is_users(f"{it}/") and not it.endswith(".zip")]
