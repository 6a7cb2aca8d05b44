"""Watches a library's import for what it reads, and for anything that copies of the process could not share."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import posix
import random
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import wrapt

from forkpoint.hosting.loading import source_files
from forkpoint.hosting.process import held_resources
from forkpoint.integrations.files.real_folder_guard import WRITE_FLAGS
from forkpoint.integrations.files.stand_ins import StandIn
from forkpoint.integrations.patches import Patches
from forkpoint.recording.source import project_files

_SYSTEM = ("/dev/", "/proc/", "/sys/")
_NETWORK = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")
_COMMANDS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
_ASK_THE_SYSTEM = {"ctypes.util", "platform", "uuid"}  # their commands always give the same answer
_CHANGES = ("os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.truncate", "sqlite3.connect")
_NEEDLESS_THREADS = (b"jemalloc_bg_thd\n",)  # Arrow's allocator does without it after a fork
_RESEEDED = "numpy.random"
_DRAW_KEYS = ("langchain", "matplotlib", "openai", "opentelemetry")  # for their own use, so copies can have the same
_PACKAGING = ("PKG-INFO", "entry_points.txt", "top_level.txt")  # of a project that is installed for editing


@dataclass
class Reads:
    """What an import found on the disk."""

    stamps: source_files.Stamps = field(default_factory=dict)
    existing: dict[str, bool] = field(default_factory=dict)  # paths that it only asked about
    sought: set[str] = field(default_factory=set)  # top-level modules, found or not
    offered: dict[str, set[str]] = field(default_factory=dict)  # by folder of `sys.path`

    def still_hold(self, listed: Callable[[str], list[str]]) -> bool:
        return (
            source_files.are_fresh(self.stamps)
            and all(os.path.exists(path) == known for path, known in self.existing.items())
            and all(self.offered_among(listed(folder)) == known for folder, known in self.offered.items())
        )

    def offered_among(self, names: list[str]) -> set[str]:
        """What could be taken for one of those modules, and the installed distributions."""
        return {it for it in names if it.partition(".")[0] in self.sought or it.endswith(".dist-info")}


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


class ImportEffects:
    """`refuse` gets the reason, before the import has changed the project or reached the network."""

    def __init__(self, folders: list[str], refuse: Callable[[str], NoReturn]) -> None:
        self._folders, self._refuse = folders, refuse
        self._reads: Reads | None = None
        self._is_noting = False
        self._generators: dict[random.Random, Any] = {}  # those that the system seeded, with their first states
        self._numpy: Any = None
        self._temporary: list[str] = []
        sys.addaudithook(self._hear)
        wrapt.register_post_import_hook(lambda module: setattr(self, "_numpy", _numpy_state()), _RESEEDED)

    @contextlib.contextmanager
    def watching(self) -> Iterator[Reads]:
        held, drawn, patches = _held(), random.getstate(), Patches()
        listed = {folder: names_in(folder) for folder in map(os.path.abspath, sys.path)}
        for name in ("stat", "lstat", "access"):
            patches.replace(os, name, self._asking(name))
        for owner, name in ((os, "urandom"), (random, "_urandom")):
            patches.wrap(owner, name, self._drawing)
        patches.wrap(random.Random, "seed", self._seeding)
        sys.meta_path.insert(0, self)
        self._reads = reads = Reads()
        try:
            yield reads
        finally:
            self._reads = None
            sys.meta_path.remove(self)
            patches.undo()
        reads.offered = {folder: reads.offered_among(names) for folder, names in listed.items()}
        if _has_other_threads():
            self._refuse("starts a thread")
        if _held() != held or any(map(os.path.exists, self._temporary)):
            self._refuse("leaves a file, a socket, a process or a timer open")
        has_drawn = any(generator.getstate() != state for generator, state in self._generators.items())
        if has_drawn or random.getstate() != drawn or _numpy_state() != self._numpy:
            self._refuse("seeds or draws random numbers")

    def reseed(self) -> None:
        """In each copy of the process."""
        for generator in self._generators:
            generator.seed()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if self._reads and path is None:
            self._reads.sought.add(name)

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._reads is None or self._is_noting:
            return
        if event in _NETWORK:
            self._refuse("uses the network")
        if event in _COMMANDS and _ASK_THE_SYSTEM.isdisjoint(_callers()):
            self._refuse("runs a command")
        if event in ("os.listdir", "os.scandir"):
            path = _path("." if arguments[0] is None else arguments[0])
            if path and "-packages/" not in path and path not in map(os.path.abspath, sys.path):
                self._reads.stamps.setdefault(path, source_files.stamp(path))
        elif event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
            self._temporary.append(arguments[0])
        elif event == "import" and arguments[1]:  # an extension module
            self._note(self._reads, os.path.abspath(arguments[1]), is_write=False)
        elif (event == "open" or event in _CHANGES) and (path := _path(arguments[0])):
            self._note(self._reads, path, event != "open" or bool(arguments[2] & WRITE_FLAGS))

    def _note(self, reads: Reads, path: str, is_write: bool) -> None:
        if "/__pycache__" in path:
            if is_write or not path.endswith(".pyc"):
                return
            with contextlib.suppress(ValueError):
                path = importlib.util.source_from_cache(path)
        self._is_noting = True
        try:
            if path.endswith(".py") or project_files.folder_of(path, self._folders):
                is_there = is_write or os.path.exists(path)
                if is_there and project_files.is_module(path, self._folders) and not path.endswith(_PACKAGING):
                    self._refuse(f"uses the project's file {path}")
            if is_write:
                reads.existing.pop(path, None)
                reads.stamps.pop(path, None)
            else:
                reads.stamps.setdefault(path, source_files.stamp(path))
        finally:
            self._is_noting = False

    def _asking(self, name: str) -> StandIn:
        hooked = getattr(os, name)

        def ask(plain: Any, /, path: Any, *args: Any, **kwargs: Any) -> Any:
            if self._reads and not self._is_noting and kwargs.get("dir_fd") is None and (full := _path(path)):
                self._reads.existing[full] = posix.access(full, os.F_OK)
            return hooked(path, *args, **kwargs)

        return StandIn(getattr(posix, name), ask, "os")

    def _drawing(self, plain: Any) -> Any:
        def draw(size: int) -> Any:
            if self._reads and not _may_draw(module := _importing()):
                self._refuse(f"draws random numbers, in {module}")
            return plain(size)

        return draw

    def _seeding(self, plain: Any) -> Any:
        def seed(generator: random.Random, a: Any = None, version: int = 2) -> None:
            plain(generator, a, version)
            if a is not None:
                self._generators.pop(generator, None)
            elif self._reads and sys._getframe(2).f_globals.get("__name__") != "tempfile":  # it notices a fork
                self._generators[generator] = generator.getstate()

        return seed


def _path(given: Any) -> str | None:
    if not isinstance(given, (str, bytes, os.PathLike)) or given == ":memory:":
        return None
    path = os.path.abspath(os.fsdecode(given))
    return None if path.startswith(_SYSTEM) or "\0" in path else path


def _callers() -> list[str]:
    return [str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe())]


def _importing() -> str:
    frame: Any = sys._getframe(1)
    while frame.f_back and not (frame.f_code.co_name == "<module>" and frame.f_globals.get("__spec__")):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__"))


def _may_draw(module: str) -> bool:
    return module.startswith(_RESEEDED) or module.partition(".")[0] in (*_DRAW_KEYS, *sys.stdlib_module_names)


def _numpy_state() -> Any:
    if module := sys.modules.get(_RESEEDED):
        kind, keys, *rest = module.get_state()
        return kind, keys.tobytes(), rest
    return None


def _held() -> tuple[Any, ...]:
    """What a copy would share with the others, or lose."""
    opened = held_resources.open_files()
    with open("/proc/self/maps", "rb") as maps:
        shared = [line for line in maps if line.split()[1].startswith(b"rw") and line.split()[1].endswith(b"s")]
    try:
        has_children = os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        has_children = False
    timers = [signal.getitimer(it) for it in (signal.ITIMER_REAL, signal.ITIMER_VIRTUAL, signal.ITIMER_PROF)]
    return opened, shared, has_children, timers, signal.getsignal(signal.SIGCHLD)


def _has_other_threads() -> bool:
    if threading.active_count() > 1:
        return True
    names = []
    for thread in held_resources.lasting_threads():
        with contextlib.suppress(OSError), open(f"/proc/self/task/{thread}/comm", "rb") as name:
            names.append(name.read())
    return sum(name not in _NEEDLESS_THREADS for name in names) > 1
