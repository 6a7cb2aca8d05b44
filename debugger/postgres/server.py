"""A server that listens only on a socket in a private folder, and ends with this process."""

from __future__ import annotations

import contextlib
import logging
import os
import pwd
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from debugger.postgres import binaries, lock_file
from forkpoint.errors import UnavailableError
from forkpoint.hosting.process import parent_death
from forkpoint.store.postgres import resource_errors
from runs.sockets import socket_folder

logger = logging.getLogger(__name__)

ROLE = "forkpoint"
PATIENCE = 60
SHUTDOWN_SECONDS = 5
_NEW_CLUSTER = 64 << 20


@dataclass(frozen=True)
class _Cluster:
    programs: Path
    folder: str  # as the server's user reaches it
    options: dict[str, Any]
    log: Path

    @property
    def files(self) -> Path:
        return self.log.parent / "postgres" / "cluster"

    def start(self, program: str, *arguments: str) -> subprocess.Popen[bytes]:
        variables = {
            name: value for name, value in os.environ.items() if not name.startswith(("PG", "FORKPOINT", "LC_"))
        }
        with self.log.open("wb") as log:
            return subprocess.Popen(
                [self.programs / program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={**variables, "LC_ALL": "C"},
                start_new_session=True,
                preexec_fn=lambda: parent_death.end_with_parent(signal.SIGINT),
                **self.options,
            )

    def last_words(self) -> str:
        return " ".join(self.log.read_text(errors="replace").strip().splitlines()[-3:])

    def failure(self, what: str) -> UnavailableError:
        # A cluster that could not be made has been removed again, and so has left some space.
        if resource_errors.is_private_disk_full(resource_errors.LOG_SEGMENT if self.files.is_dir() else _NEW_CLUSTER):
            return full_disk(self.log.parent)
        return UnavailableError(f"PostgreSQL could not {what}: {self.last_words()} (see {self.log})")


def full_disk(data: Path) -> UnavailableError:
    return UnavailableError(f"The disk of {data} is full: free some space, or choose another folder with --data.")


@contextmanager
def private_server(data: Path) -> Iterator[str]:
    """Yields the server's address."""
    home = data / "postgres"
    home.mkdir(mode=0o700, exist_ok=True)
    os.environ[resource_errors.DATA_FOLDER] = str(data)
    as_user, version = _server_user(home), home / "cluster" / "PG_VERSION"
    programs = binaries.find(int(version.read_text()) if version.is_file() else None, as_user)
    with ExitStack() as stack:
        sockets = stack.enter_context(socket_folder())
        folder, options = str(home), dict(as_user)
        if as_user:
            for owned in (home, sockets):
                os.chown(owned, as_user["user"], as_user["group"])
            if version.is_file() and version.stat().st_uid != as_user["user"]:  # root has copied the folder
                for owned in home.rglob("*"):
                    os.lchown(owned, as_user["user"], as_user["group"])
            if sys.platform == "linux":
                # Through an open descriptor, so that no folder of root's above it has to be opened up.
                descriptor = os.open(home, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                folder, options["pass_fds"] = f"/proc/self/fd/{descriptor}", [descriptor]
        cluster = _Cluster(programs, folder, options, data / "postgres.log")
        if not version.is_file():
            _create(cluster, home)
        address = make_conninfo(host=sockets, port=5432, user=ROLE, dbname="postgres")
        keeper = _Keeper(cluster, sockets, address)
        stack.callback(keeper.stop)
        keeper.start()
        keeper.watch()
        yield address


def running_server(data: Path) -> str | None:
    """The address of the server that another process runs in this folder, if it answers."""
    cluster = data / "postgres" / "cluster"
    try:
        port, sockets = lock_file.lines(cluster)[3:5]
        # An empty host would mean the machine's own server, and a copied folder's file names the original's.
        if not sockets or not lock_file.holder(cluster):
            return None
        address = make_conninfo(host=sockets, port=port, user=ROLE, dbname="postgres")
        psycopg.connect(address, connect_timeout=10).close()
    except (ValueError, psycopg.OperationalError):
        return None
    return address


def _server_user(home: Path) -> dict[str, Any]:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    owner = home.stat()
    if owner.st_uid:
        return {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
    users = {user.pw_name: user for user in pwd.getpwall()}
    user = users.get("postgres") or pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


def _create(cluster: _Cluster, home: Path) -> None:
    """Under another name until it is whole, so that an interrupted first start does no harm."""
    shutil.rmtree(home / "new", ignore_errors=True)
    settings = ("--encoding=UTF8", "--locale=C", "--auth-local=trust", "--auth-host=reject", f"--username={ROLE}")
    creating = cluster.start("initdb", "-D", f"{cluster.folder}/new", *settings)
    try:
        if creating.wait():
            raise cluster.failure("create its database")
    finally:
        _stop(creating)
    (home / "new").rename(home / "cluster")


class _Keeper:
    """Starts the server, and again at the same address whenever it has ended."""

    def __init__(self, cluster: _Cluster, sockets: str, address: str) -> None:
        self._cluster, self._sockets, self._address = cluster, sockets, address
        self._files = Path(cluster.folder, "cluster")
        self._server: subprocess.Popen[bytes] | None = None
        self._is_over, self._launching = threading.Event(), threading.Lock()

    def start(self) -> None:
        started = time.monotonic()
        self._launch()
        while not self._answers():
            self._hurry_shutdown()
            has_ended, waited = self._has_ended(), time.monotonic() - started
            if has_ended and waited > SHUTDOWN_SECONDS:
                self._refuse_another_server(is_overdue=waited > PATIENCE)
            if has_ended and not self._met_a_lock():
                raise self._cluster.failure("start")
            if waited > PATIENCE + (0 if has_ended else SHUTDOWN_SECONDS):  # one that has just begun has said nothing
                raise self._cluster.failure("start")
            if self._is_over.wait(0.05):
                return
            if has_ended:
                self._launch()

    def watch(self) -> None:
        threading.Thread(target=self._watch, name="postgres", daemon=True).start()

    def stop(self) -> None:
        with self._launching:
            self._is_over.set()
        if self._server:
            _stop(self._server)

    def _watch(self) -> None:
        said = ""
        while not self._is_over.wait(1 if said else 0.1):
            self._hurry_shutdown()
            if not self._has_ended() or self._answers():  # someone else may have started it
                said = ""
                continue
            if said != (reason := self._reason()):
                logger.warning(said := reason)
            with contextlib.suppress(UnavailableError, OSError):
                self.start()
                said = ""
        threading.Event().wait()  # the system interrupts a server when the thread that started it ends

    def _hurry_shutdown(self) -> None:
        """A polite one waits for our connections for ever, and one that meets crash recovery can hang."""
        if self._server and self._is_stopping(self._server.pid):
            try:
                self._server.wait(SHUTDOWN_SECONDS)
            except subprocess.TimeoutExpired:
                if not self._is_over.is_set():
                    self._server.send_signal(signal.SIGQUIT)

    def _is_stopping(self, pid: int) -> bool:
        lines = lock_file.lines(self._files)
        return lines[:1] + lines[7:8] == [str(pid), "stopping"]

    def _refuse_another_server(self, is_overdue: bool) -> None:
        """One that was started by hand. That of a killed `serve` stops by itself."""
        if (pid := lock_file.holder(self._files)) and (is_overdue or lock_file.lines(self._files)[7:8] == ["ready"]):
            raise UnavailableError(f"Another PostgreSQL (process {pid}) is running in {self._cluster.files}. Stop it.")

    def _reason(self) -> str:
        folder = self._cluster.log.parent
        if resource_errors.is_private_disk_full():
            return f"PostgreSQL has ended, and the disk of {folder} is full. It starts once there is space."
        with contextlib.suppress(OSError):
            return f"PostgreSQL has ended. Starting it again. Its last words: {self._cluster.last_words()}"
        return "PostgreSQL has ended. Starting it again."

    def _launch(self) -> None:
        settings = (
            "listen_addresses=",
            f'unix_socket_directories="{self._sockets}"',
            "port=5432",
            "max_connections=300",
            "jit=off",
        )
        with self._launching:
            if not self._is_over.is_set():
                lock_file.remove_if_stale(self._files)
                self._server = self._cluster.start(
                    "postgres", "-D", f"{self._cluster.folder}/cluster", *(f"--{setting}" for setting in settings)
                )

    def _has_ended(self) -> bool:
        return self._server is None or self._server.poll() is not None

    def _met_a_lock(self) -> bool:
        """What is left of a killed server can hold its lock for some seconds more."""
        log = self._cluster.log.read_text(errors="replace")
        return any(sign in log for sign in ("lock file", "still in use")) and "No space" not in log

    def _answers(self) -> bool:
        try:
            psycopg.connect(self._address, connect_timeout=5).close()
        except psycopg.OperationalError:
            return False
        return True


def _stop(server: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGINT, signal.SIGQUIT):
        server.send_signal(number)
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            continue
        return
