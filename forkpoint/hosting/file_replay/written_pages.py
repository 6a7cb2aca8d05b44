"""The pages of memory that a forked process has written to, which the system had to copy for it one by one.

Every replay writes to much the same pages. A process that is waiting for its turn can have them copied beforehand.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import re
from io import FileIO  # which, unlike `open`, the recording of a run's files does not see

Pages = list[tuple[int, int]]  # the address and the length of each stretch

MOST_STRETCHES = 10_000
LARGEST_MAPPING = 1 << 30  # bytes. A larger one is mostly address space that is only reserved
_PRIVATE_MAPPING = re.compile(rb"^(\w+)-(\w+) rw-p ", re.MULTILINE)
_ENTRY = 8  # bytes for each page in pagemap. The last has the flags
_PRESENT_AND_NOT_SHARED = re.compile(rb"\x81+")
_MADV_POPULATE_WRITE = 23


def of_this_process() -> Pages:
    """There are none where the system does not tell."""
    found, size = Pages(), mmap.PAGESIZE
    with contextlib.suppress(OSError), FileIO("/proc/self/maps") as maps, FileIO("/proc/self/pagemap") as pages:
        for start, end in ((int(start, 16), int(end, 16)) for start, end in _PRIVATE_MAPPING.findall(maps.read())):
            pages.seek(start // size * _ENTRY)
            flags = pages.read(min(end - start, LARGEST_MAPPING) // size * _ENTRY)[_ENTRY - 1 :: _ENTRY]
            found += [(start + it.start() * size, len(it[0]) * size) for it in _PRESENT_AND_NOT_SHARED.finditer(flags)]
    return found[:MOST_STRETCHES]


def copy_now(pages: Pages) -> None:
    """It changes no contents. It does nothing for a page that is not there, or before Linux 5.14."""
    advise = ctypes.CDLL(None).madvise
    advise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    for address, length in pages:
        advise(address, length, _MADV_POPULATE_WRITE)
