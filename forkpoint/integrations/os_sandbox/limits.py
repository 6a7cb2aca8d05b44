"""How much a sandbox may use, and what it uses now."""

from __future__ import annotations

import _io
import os
import posix
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from forkpoint import settings

MOST_PROCESSES, MOST_THREADS = 32, 512
MOST_FILES, DEEPEST_FOLDER = 10_000, 40


class StoppedError(Exception):
    """Why a sandbox was ended. It follows "because"."""


class DiskFullError(StoppedError):
    pass


@dataclass(frozen=True)
class Limits:
    memory: int  # in bytes, as is `disk`
    disk: int

    @classmethod
    def from_settings(cls) -> Limits:
        memory = settings.megabytes("FORKPOINT_SANDBOX_MEMORY_LIMIT", 2048)
        return cls(memory << 20, settings.megabytes("FORKPOINT_SANDBOX_DISK_LIMIT", 1024) << 20)

    def check_memory(self, processes: list[int]) -> None:
        """Pages that forked processes share count once. Finding those is slow, so it comes second."""
        for file, field in (("status", b"VmRSS:"), ("smaps_rollup", b"Pss:")):
            if sum(_field(it, file, field) for it in processes) << 10 <= self.memory:
                return
        raise StoppedError(f"it passed the memory limit of {self.memory >> 20:,} MB")

    def check_disk(self, folders: list[str], processes: list[int]) -> None:
        used = dict(_nameless_files(processes))
        for count, (_, status) in enumerate(found for it in folders for found in entries(it)):
            used[status.st_ino] = status.st_size
            if count >= MOST_FILES:
                raise DiskFullError(f"it passed the limit of {MOST_FILES:,} files")
        if sum(used.values()) > self.disk:
            raise DiskFullError(f"it passed the disk limit of {self.disk >> 20:,} MB")


def check_room_for_one_more(processes: list[int], is_thread: bool) -> None:
    if not is_thread and len(processes) >= MOST_PROCESSES:
        raise StoppedError(f"it passed the limit of {MOST_PROCESSES} processes")
    if sum(_field(it, "status", b"Threads:") for it in processes) >= MOST_THREADS:
        raise StoppedError(f"it passed the limit of {MOST_THREADS} threads")


def processes_in(group: int) -> list[int]:
    """The filter lets none of a sandbox's processes leave its group."""
    return [int(name) for name in posix.listdir("/proc") if name.isdigit() and group_of(int(name)) == group]


def group_of(process: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(process)
    return None


def entries(folder: str, under: str = "") -> Iterator[tuple[str, os.stat_result]]:
    """The names of its files and folders, each folder before its content. It follows no link, and lists none."""
    if under.count("/") > DEEPEST_FOLDER:
        raise DiskFullError(f"it passed the limit of {DEEPEST_FOLDER} folders within each other")
    try:
        with suppress(FileNotFoundError, NotADirectoryError), posix.scandir(f"{folder}/{under}") as listed:
            for entry in listed:
                with suppress(FileNotFoundError):
                    if not stat.S_ISLNK((status := entry.stat(follow_symlinks=False)).st_mode):
                        yield under + entry.name, status
                    if stat.S_ISDIR(status.st_mode):
                        yield from entries(folder, f"{under}{entry.name}/")
    except OSError as error:
        raise DiskFullError(f"it made a folder whose size cannot be read ({error.strerror})") from None


def _nameless_files(processes: list[int]) -> Iterator[tuple[int, int]]:
    """The inode and size of each file that was deleted and is still open."""
    for process in processes:
        with suppress(OSError):
            for number in posix.listdir(f"/proc/{process}/fd"):
                with suppress(OSError):
                    status = posix.stat(f"/proc/{process}/fd/{number}")
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        yield status.st_ino, status.st_size


def _field(process: int, file: str, name: bytes) -> int:
    """0 if the process has ended."""
    with suppress(OSError, IndexError), _io.open(f"/proc/{process}/{file}", "rb") as opened:
        return int(opened.read().split(b"\n" + name)[1].split()[0])
    return 0
