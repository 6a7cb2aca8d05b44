"""Tells `forkpoint record` what a process has recorded, for its summary. Outside that command it does nothing.

A note is one line in a named pipe: a word and its fields, with tabs between. One that does not fit in is dropped.
"""

import os

PIPE = "_FORKPOINT_NOTES"
_LONGEST = 500  # a pipe keeps 512 bytes together on every system
_path = os.environ.get(PIPE)  # now, since a program may clear its environment


def run(recording: str, agent: str, status: str) -> None:
    send("run", recording, status, agent)


def problem(sentence: str) -> bool:
    """Whether the command will print it."""
    return send("problem", sentence)


def send(word: str, *fields: str) -> bool:
    if not _path:
        return False
    line = "\t".join([word, *(" ".join(field.split()) for field in fields)])
    try:
        os.close(os.open(_path, os.O_WRONLY | os.O_NONBLOCK))  # this fails if nobody reads
        pipe = os.open(_path, os.O_RDWR | os.O_NONBLOCK)  # and this cannot raise SIGPIPE
        try:
            os.write(pipe, line.encode(errors="replace")[:_LONGEST] + b"\n")
        finally:
            os.close(pipe)
    except OSError:
        return False
    return True
