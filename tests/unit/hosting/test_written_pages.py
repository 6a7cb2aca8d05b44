"""The pages that a process has written to, and having them copied beforehand."""

import ctypes
import mmap
import os

import pytest

from forkpoint.hosting.file_replay import written_pages

PAGE = mmap.PAGESIZE


@pytest.mark.skipif(not os.access("/proc/self/pagemap", os.R_OK), reason="the system does not tell")
def test_only_written_pages_are_listed_and_copying_them_changes_nothing():
    memory = mmap.mmap(-1, 3 * PAGE, mmap.MAP_PRIVATE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    memory[PAGE] = 7
    before, pages = memory[:], written_pages.of_this_process()
    listed = [any(0 <= start + at * PAGE - first < length for first, length in pages) for at in range(3)]
    assert listed == [False, True, False]
    written_pages.copy_now([(0, PAGE), (start, 3 * PAGE)])
    assert memory[:] == before
