"""A second host: two network namespaces of the test's own, joined by a veth pair that can be cut.

One has a relay from TCP to PostgreSQL's socket, and the other is for a worker. Neither touches this machine's
network. They have no names, and so end with their processes.
"""

import asyncio
import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

DATABASE_SIDE, WORKER_SIDE = "192.0.2.1", "192.0.2.2"
_IS_ROOT = os.geteuid() == 0


class NotAllowedError(Exception):
    """This machine does not let a process make network namespaces."""


class Link:
    """`socket_file` holds the path of PostgreSQL's socket, which changes when `serve` starts again."""

    def __init__(self, socket_file):
        self._holders = []
        self._ip = shutil.which("ip", path=f"{os.defpath}:/usr/sbin:/sbin")
        if not (self._ip and shutil.which("unshare") and shutil.which("nsenter")):
            raise NotAllowedError("It needs ip, unshare and nsenter.")
        try:
            user = () if _IS_ROOT else ("--map-root-user",)
            self._near = self._hold("unshare", *user, "--net", sys.executable, __file__, socket_file)
            self._far = self._hold(*_inside(self._near), "unshare", "--net", "sh", "-c", "echo; read line")
            self._run(self._near, f"link add near type veth peer name far netns {self._far}")
            for holder, name, address in ((self._near, "near", DATABASE_SIDE), (self._far, "far", WORKER_SIDE)):
                self._run(holder, f"address add {address}/30 dev {name}")
                self._run(holder, f"link set {name} up")
                self._run(holder, "link set lo up")
        except NotAllowedError:
            self.close()
            raise
        self.prefix = _inside(self._far)  # for a command that is to run on the worker's host
        self.database = f"host={DATABASE_SIDE} user=forkpoint dbname=postgres"

    def cut(self):
        """Neither side is told: packets are just lost."""
        self._run(self._near, "link set near down")

    def mend(self):
        self._run(self._near, "link set near up")

    def close(self):
        for holder in self._holders:
            holder.communicate()

    def _hold(self, *command):
        """Starts a process that keeps a namespace until its input ends."""
        pipe = subprocess.PIPE
        holder = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True)
        self._holders.append(holder)
        if (said := holder.stdout.readline()) != b"\n":
            raise NotAllowedError(said.decode().strip())
        return holder.pid

    def _run(self, holder, command):
        done = subprocess.run([*_inside(holder), self._ip, *command.split()], capture_output=True, text=True)
        if done.returncode:
            raise NotAllowedError(f"ip {command}: {done.stderr.strip()}")


def _inside(pid):
    return "nsenter", f"--target={pid}", *(() if _IS_ROOT else ("--user", "--preserve-credentials")), "--net"


async def _relay(socket_file):
    async def pass_on(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                writer.write(data)
                await writer.drain()

    async def connect(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            from_server, to_server = await asyncio.open_unix_connection(Path(socket_file).read_text())
            await asyncio.gather(pass_on(reader, to_server), pass_on(from_server, writer))

    await asyncio.start_server(connect, "0.0.0.0", 5432)  # in a namespace whose only other host is the worker's
    print(flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(_relay(sys.argv[1]))
