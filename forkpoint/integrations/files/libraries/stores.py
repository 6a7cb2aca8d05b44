"""A folder of files that a library keeps open and caches, such as a Chroma store or a LanceDB table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from forkpoint.integrations.files import outside_writes, process_files, restoring
from forkpoint.integrations.files.overlay import Overlay
from forkpoint.integrations.files.paths import GivenPath
from forkpoint.integrations.files.process_files import PROCESS
from forkpoint.recording.context import here
from forkpoint.recording.tool_reads import FILE
from forkpoint.text import storable


class Store:
    """A run's first write records all of its files. So a fork can have just those, whatever has been added since."""

    def __init__(self, found: GivenPath, anchor: str, is_entry: Callable[[str], bool] = lambda name: True) -> None:
        """`anchor` is a path that it always has. `is_entry` tells its files and folders from others beside them."""
        self._found, self._anchor, self._is_entry = found, anchor, is_entry
        self._is_tidy = False
        outside_writes.follow(found.folder, found.path)

    def exists(self) -> bool:
        return self._found.folder.status(self._anchor) is not None

    def before_use(self) -> None:
        """A fork loses the files that do not belong to its checkpoint. It raises if one that does was not stored."""
        folder, recorder = self._found.folder, None
        with PROCESS.guard():
            if (recorder := process_files.recorder()) and (name := folder.name_of(self._anchor)):
                name = name.rpartition("/")[0] or "." if self._anchor != self._found.path else name
                for reads in (it.reads for it in here().live_calls if it.reads):
                    reads.note((FILE, f"{storable(name)}/"))
        if not isinstance(folder, Overlay) or not folder.has(self._found.path):
            return
        with folder.lock:
            if recorder and not self._is_tidy and self._anchor in recorder.on_record:
                for path in reversed(self._paths()):
                    if path not in recorder.on_record and not recorder.follows(path):
                        restoring.put(folder, path, None, b"")
            self._is_tidy |= recorder is not None
        for path in self._paths() if folder.lacks_content else ():
            GivenPath(folder, path, path).check_content()

    def make_own(self) -> str:
        """Where the library is to open it."""
        folder, path = self._found.folder, self._found.path
        process_files.note_use(folder, [self._anchor])
        if not isinstance(folder, Overlay) or not folder.has(path):
            return path
        for entry in self._entries():
            folder.movable(entry)
        return folder.writable(path)

    @contextmanager
    def writing(self, may_change: Callable[[str], bool] = lambda path: True) -> Iterator[None]:
        with ExitStack() as stack:
            with PROCESS.guard():
                stack.enter_context(self._writing(may_change))
            yield

    @contextmanager
    def _writing(self, may_change: Callable[[str], bool]) -> Iterator[None]:
        """Files that it cannot change are read only once."""
        folder, recorder = self._found.folder, process_files.recorder()
        outside_writes.before(folder, self._anchor, "write")
        if not recorder or not folder.has(self._found.path):
            with PROCESS.changing([self._anchor]):
                yield
            return
        recorder.stores.add(self._anchor)
        known = list(dict.fromkeys([self._anchor, *self._paths()]))
        with recorder.changing([it for it in known if may_change(it) or not recorder.follows(it)], is_whole=True):
            try:
                yield
            finally:
                with PROCESS.guard():
                    recorder.created(sorted(set(self._paths()) - set(known)))

    def _entries(self) -> list[str]:
        folder, path = self._found.folder, self._found.path
        return [f"{path}/{it}" for it in folder.names_in(path) if self._is_entry(it)] if folder.status(path) else []

    def _paths(self) -> list[str]:
        return [it for entry in self._entries() for it in (entry, *self._found.folder.below(entry))]
