"""The process that answers the filter. It cannot be a thread, since compiled code may hold the GIL while it waits.

Its standard input is a socket. That brings its settings and then each filter's descriptor, and takes the refused paths.
It is run as a script, and imports only what loads at once.
"""

import _socket
import fcntl
import marshal
import os
import select
import stat
import struct

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
SURE, UNSURE = b"!", b"?"  # before a refused path. SQLite, for one, first tries to open every file for writing too
LONGEST_MESSAGE = 1 << 16
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_ACCESS_DENIED, _CURRENT_FOLDER = 13, -100


class Supervisor:
    def __init__(self, channel: _socket.socket) -> None:
        self._channel = channel
        self._calls, self._root, self._apart, self._ignored, self._program = marshal.loads(
            channel.recv(LONGEST_MESSAGE)
        )

    def serve(self) -> None:
        """Until the fork's process has gone."""
        waiting = select.poll()
        waiting.register(self._channel, select.POLLIN)
        while True:
            for descriptor, events in waiting.poll():
                if descriptor == self._channel.fileno():
                    if not (given := self._channel.recvmsg(1, _socket.CMSG_SPACE(4))[1]):
                        return
                    waiting.register(struct.unpack("i", given[0][2])[0], select.POLLIN)
                elif events & select.POLLIN:
                    self._answer(descriptor)
                else:  # its threads have ended
                    waiting.unregister(descriptor)
                    os.close(descriptor)

    def _answer(self, listener: int) -> None:
        try:
            fcntl.ioctl(listener, _RECEIVE, question := bytearray(80))
            key, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", question)
            is_refused = self._refuses(thread, number, arguments)
            fcntl.ioctl(listener, _SEND, struct.pack("QqiI", key, 0, -_ACCESS_DENIED * is_refused, not is_refused))
        except OSError:  # a signal has ended the call
            pass

    def _refuses(self, thread: int, number: int, arguments: list[int]) -> bool:
        try:
            refused = self._change(thread, number, arguments)
            if not refused or program_of(thread) != self._program:  # a command has its own permission
                return False
        except (OSError, ValueError, OverflowError):  # the system has its own error for a bad argument
            return False
        try:  # noqa: SIM105
            self._channel.send(refused, _socket.MSG_DONTWAIT)
        except OSError:  # there are enough that it has not read yet
            pass
        return True

    def _change(self, thread: int, number: int, arguments: list[int]) -> bytes:
        """The real file that the call would change. One that is bound to fail gets the system's own error."""
        name, places = self._calls[number]
        kind, has_folder, mark = name.removesuffix(" at"), name.endswith(" at"), SURE
        if kind in ("open", "open2"):
            flags = arguments[places[0] + 1]
            flags = struct.unpack_from("Q", _memory(thread, flags).ljust(8))[0] if kind == "open2" else flags
            if not flags & WRITE_FLAGS:
                return b""
            kind = "create" if flags & os.O_CREAT and flags & os.O_EXCL else "write" if flags & os.O_CREAT else "open"
            mark = UNSURE if flags & (os.O_RDWR | os.O_TRUNC) == os.O_RDWR else SURE
        follows = kind in ("open", "write", "alter")
        folders = [arguments[at - 1] if has_folder else _CURRENT_FOLDER for at in places]
        paths = [_resolved(thread, it, arguments[at], follows) for it, at in zip(folders, places, strict=True)]
        if (path := next(filter(self._is_kept, paths), None)) and _would_change(kind, paths):
            return (mark if os.path.lexists(path) else SURE) + os.fsencode(path)
        return b""

    def _is_kept(self, path: str) -> bool:
        is_inside = path.startswith(self._root) and not f"{path}/".startswith(self._apart)
        return is_inside and self._ignored.isdisjoint(path[len(self._root) :].split("/"))


def program_of(process: int) -> bytes:
    descriptor = os.open(f"/proc/{process}/cmdline", os.O_RDONLY)
    try:
        return os.read(descriptor, 4096)
    finally:
        os.close(descriptor)


def _would_change(kind: str, paths: list[str]) -> bool:
    try:
        mode = os.lstat(paths[0]).st_mode
    except OSError:
        return kind in ("create", "write")
    if kind == "move":
        return paths[0] != paths[1]
    return stat.S_ISREG(mode) if kind in ("open", "write") else kind != "create"


def _resolved(thread: int, folder: int, address: int, follows: bool) -> str:
    given = os.fsdecode(_memory(thread, address).partition(b"\0")[0])
    if not given.startswith("/"):
        is_current = folder & 0xFFFFFFFF == _CURRENT_FOLDER & 0xFFFFFFFF
        given = os.readlink(f"/proc/{thread}/" + ("cwd" if is_current else f"fd/{folder & 0xFFFFFFFF}")) + f"/{given}"
    above, name = os.path.split(given.rstrip("/"))
    descriptor = os.open(above, os.O_PATH)
    try:
        path = os.path.normpath(os.path.join(os.readlink(f"/proc/self/fd/{descriptor}"), name))
    finally:
        os.close(descriptor)
    return os.path.realpath(path) if follows and os.path.islink(path) else path


def _memory(thread: int, address: int) -> bytes:
    descriptor = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        return os.pread(descriptor, 4096, address)
    finally:
        os.close(descriptor)


if __name__ == "__main__":
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    Supervisor(_socket.socket(fileno=0)).serve()
