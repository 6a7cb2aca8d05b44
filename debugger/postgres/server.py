"""A server that listens only on a socket in a private folder, and ends with this process."""

from __future__ import annotations

import os
import pwd
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo

from debugger.postgres import binaries
from runs.engine.errors import UnavailableError
from runs.engine.process import lifetime
from runs.sockets import socket_folder

ROLE = "forkpoint"
PATIENCE = 60


@dataclass(frozen=True)
class _Cluster:
    programs: Path
    folder: str  # as the server's user reaches it
    options: dict[str, Any]
    log: Path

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
                preexec_fn=lambda: lifetime.end_with_parent(signal.SIGINT),
                **self.options,
            )

    def failure(self, what: str) -> UnavailableError:
        last = " ".join(self.log.read_text(errors="replace").strip().splitlines()[-3:])
        return UnavailableError(f"PostgreSQL could not {what}: {last} (see {self.log})")


@contextmanager
def private_server(data: Path) -> Iterator[str]:
    """Yields the server's address."""
    home = data / "postgres"
    home.mkdir(mode=0o700, exist_ok=True)
    as_user, version = _server_user(home), home / "cluster" / "PG_VERSION"
    programs = binaries.find(int(version.read_text()) if version.is_file() else None, as_user)
    with ExitStack() as stack:
        sockets = stack.enter_context(socket_folder())
        folder, options = str(home), dict(as_user)
        if as_user:
            for owned in (home, sockets):
                os.chown(owned, as_user["user"], as_user["group"])
            if sys.platform == "linux":
                # Through an open descriptor, so that no folder of root's above it has to be opened up.
                descriptor = os.open(home, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                folder, options["pass_fds"] = f"/proc/self/fd/{descriptor}", [descriptor]
        cluster = _Cluster(programs, folder, options, data / "postgres.log")
        if not version.is_file():
            _create(cluster, home)
        address = make_conninfo(host=sockets, port=5432, user=ROLE, dbname="postgres")
        _start(cluster, sockets, address, stack)
        yield address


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


def _start(cluster: _Cluster, sockets: str, address: str, stack: ExitStack) -> None:
    settings = (
        "listen_addresses=",
        f'unix_socket_directories="{sockets}"',
        "port=5432",
        "max_connections=300",
        "jit=off",
    )
    deadline, server = time.monotonic() + PATIENCE, None
    while time.monotonic() < deadline:
        if server is None or server.poll() is not None:
            # A server that was killed with its `serve` can hold its lock for some seconds more.
            if server and not any(
                sign in cluster.log.read_text(errors="replace") for sign in ("lock file", "still in use")
            ):
                break
            server = cluster.start(
                "postgres", "-D", f"{cluster.folder}/cluster", *(f"--{setting}" for setting in settings)
            )
            stack.callback(_stop, server)
        try:
            psycopg.connect(address).close()
        except psycopg.OperationalError:
            time.sleep(0.05)
        else:
            return
    raise cluster.failure("start")


def _stop(server: subprocess.Popen[bytes]) -> None:
    for number in (signal.SIGINT, signal.SIGQUIT):
        server.send_signal(number)
        try:
            server.wait(20)
        except subprocess.TimeoutExpired:
            continue
        return
