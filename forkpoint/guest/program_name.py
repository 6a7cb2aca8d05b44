"""Names a program by its command line. Its options may hold a password, so the name ends before the first."""

from __future__ import annotations

import os
import re
import shlex

from forkpoint.text import one_line, storable

MOST_WORDS = 3  # from the script on


def of(whole: list[str], own: list[str]) -> str:
    """Takes `sys.orig_argv` and `sys.argv`, which the program may have changed."""
    is_worker = whole[-1:] == ["--multiprocessing-fork"] and own  # a server's worker is given its parent's arguments
    first, *rest = (own if is_worker else whole) or ["python"]
    words, left = [os.path.basename(first)], MOST_WORDS - bool(is_worker)
    for word in rest:
        if not left or (word.startswith("-") and left < MOST_WORDS):
            break
        if re.match(r"-[a-zA-Z]*c", word):
            words.append("-c")
            break
        words.append(word)
        left -= not word.startswith("-")
    return storable(one_line(shlex.join(words), 200))
