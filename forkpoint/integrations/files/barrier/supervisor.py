"""The process that answers the filter. It cannot be a thread, since compiled code may hold the GIL while it waits.

Its standard input is a socket. That brings calls of its methods and each filter's descriptor, and takes what it has
decided by itself. Its standard output is a socket for its questions. It is run as a script, and imports only what
loads at once.
"""

import _socket
import fcntl
import marshal
import os
import select
import stat
import struct
import sys
import time

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
SURE, UNSURE = "!", "?"  # of a write to the working folder. SQLite, for one, first tries to open any file for writing
CONNECTION, PROCESS, WRITE = "connection", "process", "write"
LONGEST_MESSAGE = 1 << 16
# The seconds in which Python must show that it is running: before a call is refused, and before a trusted one is made.
PATIENCE, PATIENCE_IF_TRUSTED = 3.0, 0.3
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_ACCESS_DENIED, _CURRENT_FOLDER, _DNS = 13, -100, 53
# The sockets through which the C library looks up names and logs, and those of a GPU's driver.
_SYSTEMS_OWN = ("/run/nscd/", "/run/systemd/", "/run/avahi", "/lib/sss/", "/dev/log", "/run/nvidia", "/tmp/nvidia-mps")

Attempt = tuple[str, str, int, tuple[int, int] | None]  # the fields of `channel.Attempt`


class Supervisor:
    def __init__(self, channel: _socket.socket, questions: _socket.socket) -> None:
        self._channel, self._questions, self._waiting = channel, questions, select.poll()
        self._held: dict[int, tuple[int, Attempt]] = {}  # by key, each with its filter's descriptor
        self._deadlines: dict[int, tuple[float, bool]] = {}  # of those, and whether each is then made
        self._keeps_folder = self._asks = self._trusts = self._only_connections = False
        self._sockets, self._children, self._known = set[int](), set[int](), list[int]()
        self._paths: dict[str, bool] = {}  # whether each lasts

    def serve(self) -> None:
        """Until the fork's process has gone."""
        self._waiting.register(self._channel, select.POLLIN)
        while True:
            ready = self._waiting.poll(50 if self._deadlines else None)
            self._read_messages()
            for descriptor, events in ready:
                if descriptor == self._channel.fileno():
                    continue
                if events & select.POLLIN:
                    self._hear(descriptor)
                else:  # its threads have ended
                    self._waiting.unregister(descriptor)
                    os.close(descriptor)
            for key, (deadline, is_trusted) in list(self._deadlines.items()):
                if deadline < time.monotonic() and key in self._held:
                    self._report(self._held[key][1], is_trusted)
                    self.answer(key, is_trusted)

    def start(self, calls: dict[int, tuple[str, tuple[int, ...]]], process: int) -> None:
        self._calls, self._process = calls, process

    def set_folder(
        self, root: str, apart: tuple[str, ...], ignored: frozenset[str], free: tuple[str, ...], is_kept: bool
    ) -> None:
        """Writes under a folder that is `free` need no permission."""
        self._root, self._apart, self._ignored, self._free, self._keeps_folder = root, apart, ignored, free, is_kept

    def set_rules(self, asks: bool, trusts: bool, only_connections: bool) -> None:
        """If it `trusts`, a call is made when Python cannot be asked."""
        self._asks, self._trusts, self._only_connections = asks, trusts, only_connections

    def add_socket(self, inode: int) -> None:
        self._sockets.add(inode)

    def add_child(self, process: int) -> None:
        self._children.add(process)

    def add_path(self, path: str, lasts: bool) -> None:
        """It also stands for the names that begin like it, such as a database's journal."""
        self._paths[path] = lasts or self._paths.get(path, False)

    def forget_paths(self) -> None:
        self._paths = {path: True for path, lasts in self._paths.items() if lasts}

    def enter_known(self, thread: int) -> None:
        self._known.append(thread)

    def leave_known(self, thread: int) -> None:
        if thread in self._known:
            self._known.remove(thread)

    def hold(self, key: int) -> None:
        self._deadlines.pop(key, None)

    def answer(self, key: int, is_allowed: bool) -> None:
        self._deadlines.pop(key, None)
        if held := self._held.pop(key, None):
            _reply(held[0], key, is_allowed)

    def _read_messages(self) -> None:
        while True:
            try:
                message, given, *_ = self._channel.recvmsg(LONGEST_MESSAGE, _socket.CMSG_SPACE(4), _socket.MSG_DONTWAIT)
            except BlockingIOError:
                return
            if not message:
                sys.exit()
            if given:
                self._waiting.register(struct.unpack("i", given[0][2])[0], select.POLLIN)
            else:
                name, *arguments = marshal.loads(message)
                getattr(self, name)(*arguments)

    def _hear(self, listener: int) -> None:
        try:
            fcntl.ioctl(listener, _RECEIVE, question := bytearray(80))
        except OSError:  # a signal has ended the call
            return
        key, thread, _, number, _, _, *arguments = struct.unpack("QIIiIQ6Q", question)
        self._read_messages()  # all that the thread said before its call
        try:
            attempt = self._attempt(thread, number, arguments) if self._asks or self._keeps_folder else None
        except Exception:  # the system has its own error for a bad argument. Without this process, every call fails
            attempt = None
        if attempt and attempt[0] not in (SURE, UNSURE):
            deadline = time.monotonic() + (PATIENCE_IF_TRUSTED if self._trusts else PATIENCE)
            self._held[key], self._deadlines[key] = (listener, attempt), (deadline, self._trusts)
            _offer(self._questions, (key, deadline, attempt))
            return
        if attempt:
            self._report(attempt, False)
        _reply(listener, key, not attempt)

    def _report(self, attempt: Attempt, was_made: bool) -> None:
        _offer(self._channel, (attempt, was_made))

    def _attempt(self, thread: int, number: int, arguments: list[int]) -> Attempt | None:
        """None for a call that simply goes on."""
        name, places = self._calls[number]
        kind, socket = name.removesuffix(" at"), None
        if kind in ("connect", "send", "message"):
            if not self._asks or thread in self._known or not (place := _address(thread, kind, arguments, places[0])):
                return None
            descriptor, kind = arguments[0] & 0xFFFFFFFF, CONNECTION
            socket = descriptor, os.stat(f"/proc/{thread}/fd/{descriptor}").st_ino
            if socket[1] in self._sockets or (name == "connect" and _is_probe(thread, *socket)):
                return None
        elif kind == "run":
            folder = arguments[0] if name.endswith(" at") else _CURRENT_FOLDER
            kind, place = PROCESS, _resolved(thread, folder, arguments[places[0]], False)
            if not os.path.exists(place):
                return None
        else:
            kind, place = self._change(thread, name, places, arguments)
        if not place or _program_of(thread) != _program_of(self._process):  # a command has its own permission
            return None
        if kind in (SURE, UNSURE):
            return kind, place, thread, None
        owner = self._owner(thread) if self._asks and (socket or not self._only_connections) else None
        return (kind, place, owner, socket) if owner and owner not in self._known else None

    def _owner(self, thread: int) -> int | None:
        """The fork's own thread that is behind a call. None in a process that a hook has seen to."""
        threads = f"/proc/{self._process}/task"
        if os.path.exists(f"{threads}/{thread}"):
            return thread
        status = dict(line.split(b":\t", 1) for line in _read(f"/proc/{thread}/status").splitlines() if b":\t" in line)
        if (child := int(status[b"Tgid"])) in self._children or int(status[b"PPid"]) != self._process:
            return None
        for parent in os.listdir(threads):
            try:
                if child in map(int, _read(f"{threads}/{parent}/children").split()):
                    return int(parent)
            except OSError:  # it has ended, or this kernel has no such lists
                continue
        return self._known[0] if self._known else thread

    def _change(self, thread: int, name: str, places: tuple[int, ...], arguments: list[int]) -> tuple[str, str]:
        """The real file that the call would change. One that is bound to fail gets the system's own error."""
        kind, has_folder, mark = name.removesuffix(" at"), name.endswith(" at"), SURE
        if kind in ("open", "open2"):
            flags = arguments[places[0] + 1]
            flags = struct.unpack_from("Q", _memory(thread, flags).ljust(8))[0] if kind == "open2" else flags
            if not flags & WRITE_FLAGS:
                return "", ""
            kind = "create" if flags & os.O_CREAT and flags & os.O_EXCL else "write" if flags & os.O_CREAT else "open"
            mark = UNSURE if flags & (os.O_RDWR | os.O_TRUNC) == os.O_RDWR else SURE
        follows = kind in ("open", "write", "alter")
        folders = [arguments[at - 1] if has_folder else _CURRENT_FOLDER for at in places]
        paths = [_resolved(thread, it, arguments[at], follows) for it, at in zip(folders, places, strict=True)]
        if self._keeps_folder and (path := next(filter(self._is_kept, paths), None)) and _would_change(kind, paths):
            return mark if os.path.lexists(path) else SURE, path
        if (path := next(filter(self._is_unheard, paths), None)) and _would_change(kind, paths):
            return WRITE, path
        return "", ""

    def _is_unheard(self, path: str) -> bool:
        """Whether it is outside the working folder, and no hook has seen to it."""
        is_free = f"{path}/".startswith((self._root, *self._free)) or not self._ignored.isdisjoint(path.split("/"))
        return not (is_free or path in self._paths or path.startswith(tuple(self._paths)))

    def _is_kept(self, path: str) -> bool:
        is_inside = path.startswith(self._root) and not f"{path}/".startswith(self._apart)
        return is_inside and self._ignored.isdisjoint(path[len(self._root) :].split("/"))


def _program_of(process: int) -> bytes:
    return _read(f"/proc/{process}/cmdline")


def _read(path: str) -> bytes:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return b"".join(iter(lambda: os.read(descriptor, 1 << 16), b""))
    finally:
        os.close(descriptor)


def _reply(listener: int, key: int, is_allowed: bool) -> None:
    try:  # noqa: SIM105
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", key, 0, 0 if is_allowed else -_ACCESS_DENIED, is_allowed))
    except OSError:  # a signal has ended the call
        pass


def _offer(channel: _socket.socket, message: tuple[object, ...]) -> None:
    try:  # noqa: SIM105
        channel.send(marshal.dumps(message), _socket.MSG_DONTWAIT)  # type: ignore[arg-type]
    except OSError:  # there are enough that it has not read yet
        pass


def _address(thread: int, kind: str, arguments: list[int], at: int) -> str:
    """Where the call connects or sends. It is empty for a look-up of a name, and for what stays within the system."""
    place, length = arguments[at : at + 2]
    if kind == "message":
        place, length = struct.unpack_from("QI", _memory(thread, place))
    if not place or len(given := _memory(thread, place)[: length & 0xFFFFFFFF]) < 4:
        return ""
    family, port = struct.unpack_from("H", given)[0], int.from_bytes(given[2:4], "big")
    if family == _socket.AF_UNIX:
        path = given[2:].partition(b"\0")[0].decode(errors="replace")
        is_absent = path.startswith("/") and not os.path.exists(path)
        return "" if is_absent or path.removeprefix("/var").startswith(_SYSTEMS_OWN) else path or repr(given[3:])[2:-1]
    if family not in (_socket.AF_INET, _socket.AF_INET6) or port in (0, _DNS):
        return ""
    host = _socket.inet_ntop(family, given[4:8] if family == _socket.AF_INET else given[8:24]).removeprefix("::ffff:")
    return f"{'localhost' if host in ('127.0.0.1', '::1') else f'[{host}]' if ':' in host else host}:{port}"


def _is_probe(thread: int, descriptor: int, inode: int) -> bool:
    """To sort addresses, `getaddrinfo` connects a UDP socket that blocks, closes on exec and has no port yet."""
    if not (protocol := os.getxattr(f"/proc/{thread}/fd/{descriptor}", "system.sockprotoname")).startswith(b"UDP"):
        return False
    flags = int(_read(f"/proc/{thread}/fdinfo/{descriptor}").partition(b"flags:")[2].split()[0], 8)
    bound = _read(f"/proc/{thread}/net/{'udp6' if b'6' in protocol else 'udp'}").splitlines()[1:]
    return flags & (os.O_NONBLOCK | os.O_CLOEXEC) == os.O_CLOEXEC and all(int(it.split()[9]) != inode for it in bound)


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
    Supervisor(_socket.socket(fileno=0), _socket.socket(fileno=1)).serve()
